//! From a merged spec to what a host is to hold.

use std::{collections::BTreeMap, io::Read};

use refit_model::{
    Digest,
    host::UNIT_FOLDER,
    machine::{Configuration, Enablement, Managed, Owner},
    text::size,
};

use crate::{
    contents::{has_hash, open_contents},
    spec::{File, Spec, Unit, blame},
};

/// Of all files together. They are held in memory, and gzip can pack a thousandfold.
const MAX_INFLATED_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Layout<'a> {
    pub configuration: Configuration,
    pub blobs: BTreeMap<Digest, Vec<u8>>,
    /// The configs behind each path.
    given_by: BTreeMap<String, &'a [String]>,
    inflated_bytes: u64,
}

impl<'a> Layout<'a> {
    pub fn of(name: &str, spec: &'a Spec) -> Result<Self, String> {
        let mut layout = Self::default();
        spec.files.iter().try_for_each(|(path, file)| layout.add_file(path, file))?;
        spec.units.iter().try_for_each(|(name, unit)| layout.add_unit(name, unit))?;
        layout.refuse_files_as_folders()?;
        layout.configuration = Configuration {
            name: name.to_owned(),
            ssh_keys: spec.core.authorized_keys().map(|keys| layout.keep(keys.into())),
            password_hash: spec.core.password_hash().map(|hash| layout.keep(hash.into())),
            kernel_arguments: spec.kernel_arguments.clone(),
            os_image: spec.os_image.clone(),
            ..layout.configuration
        };
        Ok(layout)
    }

    fn add_file(&mut self, path: &str, file: &'a File) -> Result<(), String> {
        let bytes = self.decode(file).map_err(|fault| blame(&file.given_by, &format!("file {path} {fault}")))?;
        let (user, group) = (file.user.owner(), file.group.owner());
        let managed = Managed::File { content: self.keep(bytes), mode: file.mode(), user, group };
        self.place(path.to_owned(), managed, &file.given_by)
    }

    fn decode(&mut self, file: &File) -> Result<Vec<u8>, String> {
        let reader = open_contents(file.source(), file.is_gzip).ok_or("has a bad contents.source; encode it again")?;
        let mut bytes = Vec::new();
        let read = reader.take(MAX_INFLATED_BYTES - self.inflated_bytes + 1).read_to_end(&mut bytes);
        self.inflated_bytes +=
            read.map_err(|_| "is not valid gzip; pack it again, or remove contents.compression")? as u64;
        if self.inflated_bytes > MAX_INFLATED_BYTES {
            let limit = size(MAX_INFLATED_BYTES);
            return Err(format!("takes the pool's files past {limit} once inflated; deliver large files another way"));
        }
        match file.hash.as_deref().map(|hash| has_hash(&bytes, hash)) {
            None | Some(Some(true)) => Ok(bytes),
            Some(Some(false)) => Err("does not match its contents.verification.hash; correct one of them".to_owned()),
            Some(None) => Err("has a malformed contents.verification.hash; give sha512-… or sha256-…".to_owned()),
        }
    }

    fn add_unit(&mut self, name: &str, unit: &'a Unit) -> Result<(), String> {
        let path = format!("{UNIT_FOLDER}/{name}");
        let dropins = unit.dropins().map(|(dropin, text)| (format!("{path}.d/{dropin}"), text));
        for (path, text) in dropins.chain(unit.contents().map(|text| (path.clone(), text))) {
            let (content, mode) = (self.keep(text.into()), File::DEFAULT_MODE);
            self.place(path, Managed::File { content, mode, user: Owner::Id(0), group: Owner::Id(0) }, &unit.given_by)?;
        }
        if unit.is_masked() {
            self.place(path, Managed::Masked, &unit.given_by)?;
        }
        let enablement = match unit.enabled {
            Some(true) if unit.is_masked() => {
                let fault = format!("unit {name} is both masked and enabled; give `enabled: false` with the mask");
                return Err(blame(&unit.given_by, &fault));
            }
            Some(true) => Enablement::Enabled,
            Some(false) => Enablement::Disabled,
            None if unit.contents().is_some() => Enablement::Preset,
            // Where the presets say "disable *", a mere drop-in would otherwise disable the kubelet.
            None => return Ok(()),
        };
        self.configuration.units.insert(name.to_owned(), enablement);
        Ok(())
    }

    fn place(&mut self, path: String, managed: Managed, given_by: &'a [String]) -> Result<(), String> {
        if let Some(others) = self.given_by.insert(path.clone(), given_by) {
            return Err(blame_both(others, given_by, &format!("{path} is given as a file and as a unit; keep one")));
        }
        self.configuration.paths.insert(path, managed);
        Ok(())
    }

    fn refuse_files_as_folders(&self) -> Result<(), String> {
        for (path, given_by) in &self.given_by {
            let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            if let Some((folder, others)) = folders.find_map(|folder| self.given_by.get_key_value(folder)) {
                let fault = format!("{folder} is a file, and also a folder of {path}; move one of them");
                return Err(blame_both(others, given_by, &fault));
            }
        }
        Ok(())
    }

    fn keep(&mut self, bytes: Vec<u8>) -> Digest {
        let digest = Digest::of(&bytes);
        self.blobs.insert(digest, bytes);
        digest
    }
}

fn blame_both(some: &[String], others: &[String], fault: &str) -> String {
    let more = others.iter().filter(|name| !some.contains(name));
    blame(&Vec::from_iter(some.iter().chain(more).cloned()), fault)
}
