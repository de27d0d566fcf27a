//! An etcd member that is a program of its own: the unit `etcd.service`, or a static pod as kubeadm writes it.

mod settings;
mod upgrade;

use refit_model::{
    Version,
    etcd::{ClientFiles, EtcdEndpoint, address_in},
    goal::Release,
    host::{HostFacts, Probe, StaticPod, Unit},
    step::{Op, Tool, Witness},
};
use settings::Settings;
pub(crate) use settings::yaml_settings;
pub use upgrade::{refusal_of_path, way_to};

use crate::{
    kubeadm::{self, ETCD_MANIFEST, KUBELET_UNIT},
    program_in,
    restore::{Data, Part},
};

const UNIT: &str = "etcd.service";
const PROGRAMS: [&str; 3] = ["etcd", "etcdctl", "etcdutl"];

#[derive(Clone, Debug)]
pub struct EtcdHost {
    pub name: String,
    /// As installed. What runs may be older.
    pub version: Version,
    pub peer_urls: Vec<String>,
    pub client_urls: Vec<String>,
    pub endpoint: EtcdEndpoint,
    /// Its data folder on the host, or why a restore cannot work with it.
    pub data: Result<String, String>,
    /// `None` for a static pod.
    unit: Option<Unit>,
    facts: HostFacts,
}

/// What to ask, given what the host has said so far.
pub fn probe(known: &HostFacts) -> Probe {
    Probe {
        programs: PROGRAMS.map(String::from).into(),
        versions: PROGRAMS.map(String::from).into(),
        units: vec![UNIT.to_owned()],
        manifests: [ETCD_MANIFEST, kubeadm::API_SERVER_MANIFEST].map(String::from).into(),
        files: known.units.get(UNIT).and_then(settings::config_file).into_iter().collect(),
        ..Probe::default()
    }
}

impl EtcdHost {
    pub fn of(host: &str, facts: &HostFacts) -> Result<Self, String> {
        match (facts.manifests.get(ETCD_MANIFEST), facts.units.get(UNIT)) {
            (Some(pod), _) => Self::of_static_pod(host, pod, facts),
            (None, Some(unit)) => Self::of_unit(host, unit, facts),
            (None, None) => Err(format!("it has neither {UNIT} nor {ETCD_MANIFEST}")),
        }
    }

    fn of_static_pod(host: &str, pod: &StaticPod, facts: &HostFacts) -> Result<Self, String> {
        let found = kubeadm::etcd_image(facts).zip(kubeadm::etcd_member(host, facts));
        let (image, endpoint) = found.ok_or_else(|| format!("the image in {ETCD_MANIFEST} has no version"))?;
        let data = pod.flags.get("data-dir").and_then(|folder| pod.on_host(folder));
        let data = data.ok_or_else(|| format!("the --data-dir in {ETCD_MANIFEST} is on no hostPath"));
        Ok(Self::new(&pod.flags, image.version, endpoint, data, facts))
    }

    fn of_unit(host: &str, unit: &Unit, facts: &HostFacts) -> Result<Self, String> {
        let starts_it = unit.words.iter().any(|word| word.ends_with("/etcd"))
            && !unit.words.iter().any(|word| ["/docker", "/podman", "/nerdctl"].iter().any(|it| word.ends_with(it)));
        let version = facts.versions.get("etcd").filter(|_| starts_it);
        let version = version.ok_or_else(|| format!("{UNIT} starts a script or a container, and not etcd itself"))?;
        let settings = settings::of(unit, facts)?;
        let usual = format!("{}.etcd", settings.get("name").map_or("default", String::as_str));
        let data = settings::absolute(unit, settings.get("data-dir").unwrap_or(&usual));
        let member = Self::new(&settings, version.clone(), endpoint(host, &settings)?, Ok(data), facts);
        Ok(Self { unit: Some(unit.clone()), ..member })
    }

    fn new(
        settings: &Settings,
        version: Version,
        endpoint: EtcdEndpoint,
        data: Result<String, String>,
        facts: &HostFacts,
    ) -> Self {
        let own_log =
            settings.get("wal-dir").map(|_| "its log has a --wal-dir of its own; restore it by hand".to_owned());
        Self {
            name: settings.get("name").map_or("default", String::as_str).to_owned(),
            version,
            peer_urls: urls(settings, "initial-advertise-peer-urls", "http://localhost:2380"),
            client_urls: urls(settings, "advertise-client-urls", "http://localhost:2379"),
            endpoint,
            data: own_log.map_or(data, Err),
            unit: None,
            facts: facts.clone(),
        }
    }

    pub fn facts(&self) -> &HostFacts {
        &self.facts
    }

    /// On a host of its own.
    pub fn part(&self) -> Part {
        let data = Some(Data::Member(Box::new(self.clone())));
        match self.unit {
            Some(_) => Part { data, ..Part::new(&self.endpoint.host, UNIT) },
            None => {
                let outlivers = vec![("etcd".to_owned(), self.endpoint.port)];
                Part { data, outlivers, ..Part::new(&self.endpoint.host, KUBELET_UNIT) }
            }
        }
    }

    /// The files that another release replaces, by program: etcd, and its tools that lie beside it.
    pub fn programs(&self) -> Result<Vec<(&'static str, &str)>, String> {
        let Some(etcd) = self.facts.programs.get("etcd").filter(|_| self.unit.is_some()) else { return Ok(Vec::new()) };
        if let Some(package) = &etcd.package {
            return Err(format!(
                "{} belongs to the package {}, and refit replaces only plain files of etcd",
                etcd.path, package.name
            ));
        }
        let folder = |path: &str| path.rsplit_once('/').map(|(folder, _)| folder.to_owned());
        let found = PROGRAMS.into_iter().filter_map(|name| Some((name, self.facts.programs.get(name)?)));
        let beside = found.filter(|(_, it)| it.package.is_none() && folder(&it.path) == folder(&etcd.path));
        Ok(beside.map(|(name, program)| (name, &*program.path)).collect())
    }

    /// The programs that must be fetched for `version`. A restore also needs that release's tool.
    pub fn wanted(&self, version: &Version, restores: bool) -> Result<Vec<&'static str>, String> {
        let own = self.programs()?.into_iter().map(|(name, _)| name);
        let tool = (restores && self.unit.is_some()).then(|| restore_tool(version));
        Ok(own.chain(tool).filter(|name| *name != "etcdutl" || version.core() >= Version::new(3, 5, 0)).collect())
    }

    /// Puts the release in place, and starts nothing but a static pod.
    pub(crate) fn install(&self, release: &Release) -> Result<Vec<Op>, String> {
        let version = &release.version;
        if let Some(image) = kubeadm::etcd_image(&self.facts) {
            return Ok(image.edit_to(version).into());
        }
        // Without it, releases before 3.5 refuse to run on Arm.
        let any_arch = format!("ETCD_UNSUPPORTED_ARCH={}", self.facts.arch);
        let (wanted, mut ops) = (self.wanted(version, false)?, Vec::new());
        for (name, path) in self.programs()?.into_iter().filter(|(name, _)| wanted.contains(name)) {
            ops.push(Op::ReplaceFile { path: path.to_owned(), content: program_in(release, name, &self.facts.arch)? });
            ops.extend((name == "etcd").then(|| Op::Expect {
                what: format!("the version of {path}"),
                witness: Witness::Local { argv: ["env", &any_arch, path, "--version"].map(String::from).into() },
                text: format!("Version: {}\n", version.semantic()),
                within_seconds: 0,
            }));
        }
        Ok(ops)
    }

    /// As it will be once its manifest names that image again.
    pub(crate) fn with_image(mut self, image: &str) -> Self {
        if let (Some(pod), Some(version)) = (self.facts.manifests.get_mut(ETCD_MANIFEST), Version::of_image(image)) {
            (pod.image, self.version) = (image.to_owned(), version.core());
        }
        self
    }

    /// That of the etcd which will run on the restored data, and its version.
    pub(crate) fn tool(&self, release: Option<&Release>) -> Result<(Tool, Version), String> {
        let version = release.map_or(&self.version, |release| &release.version).clone();
        let name = restore_tool(&version);
        if let Some(image) = kubeadm::etcd_image(&self.facts) {
            let image = release.map_or_else(|| image.reference.to_owned(), |release| image.at(&release.version));
            return Ok((Tool::InImage { image, name: name.to_owned() }, version));
        }
        if let Some(release) = release {
            return Ok((Tool::Blob(program_in(release, name, &self.facts.arch)?), version));
        }
        let installed = self.facts.programs.get(name).zip(self.facts.versions.get(name));
        let (program, own) = installed
            .filter(|(_, own)| own.minors_ahead_of(&version) == 0)
            .ok_or_else(|| format!("it has no {name} of etcd's minor; install that, or give --with-etcd {version}"))?;
        Ok((Tool::Installed(program.path.clone()), own.clone()))
    }

    pub(crate) fn user(&self) -> Option<String> {
        self.unit.as_ref()?.user.clone()
    }

    pub(crate) fn is_a_unit(&self) -> bool {
        self.unit.is_some()
    }
}

/// Images of 3.5 may lack etcdutl, and etcdctl can restore until 3.6.
fn restore_tool(etcd: &Version) -> &'static str {
    if etcd.core() >= Version::new(3, 6, 0) { "etcdutl" } else { "etcdctl" }
}

fn urls(settings: &Settings, name: &str, usual: &str) -> Vec<String> {
    settings.get(name).map_or(usual, String::as_str).split(',').map(|url| url.trim().to_owned()).collect()
}

/// At the address that it advertises, which its certificate must name.
fn endpoint(host: &str, settings: &Settings) -> Result<EtcdEndpoint, String> {
    let url = urls(settings, "advertise-client-urls", "http://localhost:2379").swap_remove(0);
    let (address, port) = address_in(&url).ok_or_else(|| format!("its client URL {url} has no port"))?;
    let first = |names: &[&str]| names.iter().find_map(|name| settings.get(*name).cloned());
    let files = || {
        let ca = first(&["ctl-cacert", "ctl-ca-file", "trusted-ca-file", "ca-file"])?;
        // A peer's certificate is sure to serve a client, and a server's is not.
        let shares_ca = first(&["peer-trusted-ca-file", "peer-ca-file"]).as_ref() == Some(&ca);
        let pairs = [
            ("ctl-cert", "ctl-key"),
            ("ctl-cert-file", "ctl-key-file"),
            ("peer-cert-file", "peer-key-file"),
            ("cert-file", "key-file"),
        ];
        let mut pairs = pairs.into_iter().filter(|(name, _)| shares_ca || !name.starts_with("peer"));
        let (certificate, key) = pairs.find_map(|(certificate, key)| first(&[certificate]).zip(first(&[key])))?;
        Some(ClientFiles { ca, certificate, key })
    };
    let unknown =
        "its settings name no CA and certificate; set ETCDCTL_CACERT, ETCDCTL_CERT and ETCDCTL_KEY in its unit";
    let tls = url.starts_with("https").then(|| files().ok_or(unknown)).transpose()?;
    Ok(EtcdEndpoint { host: host.to_owned(), address: address.to_owned(), port, tls })
}
