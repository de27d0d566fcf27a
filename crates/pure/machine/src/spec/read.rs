//! From a MachineConfig to its [`Spec`], and the parts of it that are refused.

use refit_model::Digest;
use serde_json::Value;

use super::{File, Ignition, Spec, Unit, User, blame, kernel};
use crate::{field::Field, names};

const SPEC_FIELDS: [&str; 7] =
    ["config", "kernelArguments", "osImageURL", "fips", "kernelType", "extensions", "baseOSExtensionsContainerImage"];
const VERSIONS_OF_THREE: [&str; 6] = ["3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0"];
const AT_INSTALLATION: &str = "only an installation can do that, so remove it";
const PACKAGES: &str = "remove it, and put the packages in the OS image";
const NOT_FETCHED: &str = "nothing is fetched, so remove it";
const TMPFILES: &str = "give a file in /etc/tmpfiles.d instead";

/// A part of a MachineConfig that refit will not apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub config: String,
    /// Such as `spec.extensions`.
    pub field: String,
    /// With the config's name and the next step.
    pub cause: String,
    /// Tells whether the part has changed.
    pub value: Digest,
}

struct Reader<'a> {
    name: &'a str,
    spec: Spec,
    refusals: &'a mut Vec<Refusal>,
}

impl Spec {
    /// What is refused is left out.
    pub fn read(name: &str, config: &Value, refusals: &mut Vec<Refusal>) -> Self {
        let mut reader = Reader { name, spec: Self::default(), refusals };
        reader.read_spec(&Field::new("spec", &config["spec"]));
        reader.spec
    }
}

impl Reader<'_> {
    fn read_spec(&mut self, spec: &Field) {
        self.note(spec, spec.only(&SPEC_FIELDS));
        self.refuse_packages_and_fips(spec);
        for entry in self.list(&spec.get("kernelArguments")) {
            let arguments = self.note(&entry, kernel::arguments(&entry));
            self.spec.kernel_arguments.extend(arguments.into_iter().flatten());
        }
        let image = spec.get("osImageURL");
        self.spec.os_image = self.note(&image, os_image(&image)).flatten();
        let config = spec.get("config");
        if !config.is_blank()
            && let Some(version) = self.note(&config, version(&config))
        {
            self.refuse_sections(&config);
            self.read_entries(&config, version);
        }
    }

    fn refuse_packages_and_fips(&mut self, spec: &Field) {
        for key in ["extensions", "baseOSExtensionsContainerImage"] {
            self.note(&spec.get(key), spec.without(&[key], PACKAGES));
        }
        if spec.value["kernelType"] != "default" {
            self.note(&spec.get("kernelType"), spec.without(&["kernelType"], PACKAGES));
        }
        if spec.value["fips"] != false {
            self.note(&spec.get("fips"), spec.without(&["fips"], AT_INSTALLATION));
        }
    }

    fn refuse_sections(&mut self, config: &Field) {
        let top = [
            ("kernelArguments", "use spec.kernelArguments"),
            ("networkd", "give its units as files in /etc/systemd/network"),
        ];
        let ignition = [
            ("config", "put that config in a MachineConfig of its own"),
            ("proxy", NOT_FETCHED),
            ("security", NOT_FETCHED),
            ("timeouts", NOT_FETCHED),
        ];
        let storage = [
            ("directories", TMPFILES),
            ("links", TMPFILES),
            ("disks", AT_INSTALLATION),
            ("filesystems", AT_INSTALLATION),
            ("luks", AT_INSTALLATION),
            ("raid", AT_INSTALLATION),
        ];
        self.limit(config, &["ignition", "passwd", "storage", "systemd"], &top);
        self.limit(&config.get("ignition"), &["version"], &ignition);
        self.limit(&config.get("passwd"), &["users"], &[("groups", "give a file in /etc/sysusers.d instead")]);
        self.limit(&config.get("storage"), &["files"], &storage);
        self.limit(&config.get("systemd"), &["units"], &[]);
    }

    /// Each forbidden key comes with what to do instead.
    fn limit(&mut self, section: &Field, supported: &[&str], forbidden: &[(&str, &str)]) {
        let known: Vec<_> = supported.iter().chain(forbidden.iter().map(|(key, _)| key)).copied().collect();
        self.note(section, section.only(&known));
        for (key, advice) in forbidden {
            self.note(&section.get(key), section.without(&[key], advice));
        }
    }

    /// Ignition 2 allows an entry twice, and Ignition 3 does not.
    fn read_entries(&mut self, config: &Field, version: Ignition) {
        let once = |entry: &Field, is_repeated: bool| match is_repeated && version == Ignition::Three {
            true => Err(entry.fault("is given twice; keep one")),
            false => Ok(()),
        };
        for entry in self.list(&config.get("storage").get("files")) {
            let Some(path) = self.note(&entry, names::file_path(&entry.get("path"))) else { continue };
            let entry = entry.known_as(path);
            let file = once(&entry, self.spec.files.contains_key(path));
            if let Some(file) = self.note(&entry, file.and_then(|()| File::read(&entry, version, self.name))) {
                self.spec.files.insert(path.to_owned(), file);
            }
        }
        for entry in self.list(&config.get("systemd").get("units")) {
            let Some(name) = self.note(&entry, names::unit(&entry.get("name"))) else { continue };
            let entry = entry.known_as(name);
            let unit = once(&entry, self.spec.units.contains_key(name));
            if let Some(unit) = self.note(&entry, unit.and_then(|()| Unit::read(&entry, version, self.name))) {
                self.spec.units.entry(name.to_owned()).or_default().merge(unit);
            }
        }
        for (index, entry) in self.list(&config.get("passwd").get("users")).iter().enumerate() {
            let user = User::read(entry).and_then(|user| once(entry, index > 0).map(|()| user));
            if let Some(user) = self.note(entry, user) {
                self.spec.core.merge(user);
            }
        }
    }

    fn list<'a>(&mut self, field: &Field<'a>) -> Vec<Field<'a>> {
        self.note(field, field.list()).unwrap_or_default()
    }

    fn note<T>(&mut self, field: &Field, outcome: Result<T, String>) -> Option<T> {
        let refusal = |fault: String| Refusal {
            config: self.name.to_owned(),
            field: field.place.clone(),
            cause: blame(&[self.name.to_owned()], &fault),
            value: Digest::of(field.value.to_string().as_bytes()),
        };
        outcome.map_err(refusal).map_err(|refusal| self.refusals.push(refusal)).ok()
    }
}

fn version(config: &Field) -> Result<Ignition, String> {
    config.entries()?;
    let field = config.get("ignition").get("version");
    match field.value.as_str() {
        Some("2.2.0") => Ok(Ignition::Two),
        Some(version) if VERSIONS_OF_THREE.contains(&version) => Ok(Ignition::Three),
        _ if field.is_blank() => Err(field.fault("is missing; give 3.5.0")),
        _ => Err(field.fault("is not supported; give 2.2.0, or one from 3.0.0 to 3.5.0")),
    }
}

fn os_image(field: &Field) -> Result<Option<String>, String> {
    let Some(image) = field.filled_text()? else { return Ok(None) };
    let is_reference = image.starts_with(|c: char| c.is_ascii_alphanumeric())
        && image.chars().all(|c| c.is_ascii_alphanumeric() || "-._/:@[]".contains(c));
    match is_reference {
        true => Ok(Some(image.to_owned())),
        false => Err(field.fault("is no name of an image; give one such as registry.example.com/os@sha256:…")),
    }
}
