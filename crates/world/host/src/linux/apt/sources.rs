//! The repositories that the host's apt is set up with, in the one-line format and in deb822.

use std::{fs, path::Path};

use refit_model::Version;

use super::Apt;
use crate::{Disk, Error, linux::LinuxDisk, repository::Address};

/// One line or one stanza.
#[derive(Clone, PartialEq, Eq)]
pub struct Source {
    /// With symbolic links resolved.
    pub file: String,
    /// `list` or `sources`, which tells apt the format.
    pub extension: &'static str,
    pub text: String,
}

impl Source {
    /// Its address, if that names a minor. Of several, the newest.
    pub fn address(&self) -> Option<&str> {
        let words = self.text.split_whitespace().map(|word| word.trim_start_matches("URIs:"));
        let addresses = words.filter(|word| word.starts_with(char::is_alphabetic) && word.contains(":/"));
        addresses.filter_map(|word| Some((Address::parse(word)?.minor, word))).max().map(|(_, word)| word)
    }

    pub fn minor(&self) -> Option<u32> {
        Some(Address::parse(self.address()?)?.minor)
    }

    /// The same for the minor of `version`, if its address names one.
    pub fn at(&self, version: &Version) -> Option<Self> {
        let address = self.address()?;
        Some(Self { text: self.text.replace(address, &Address::parse(address)?.at(version.minor)), ..self.clone() })
    }
}

impl Apt {
    /// Passes over files that cannot be read: they may have nothing to do with the upgrade.
    pub(super) fn sources(&self) -> Result<Vec<Source>, Error> {
        let mut files = LinuxDisk.list(&self.configured_path("Dir::Etc::sourceparts")?).unwrap_or_default();
        files.sort();
        files.insert(0, self.configured_path("Dir::Etc::sourcelist")?);
        Ok(files.iter().filter_map(|file| sources_in(file)).flatten().collect())
    }
}

fn sources_in(path: &Path) -> Option<Vec<Source>> {
    let extension = ["list", "sources"].into_iter().find(|known| path.extension().is_some_and(|it| it == *known))?;
    let (file, text) = (fs::canonicalize(path).ok()?.to_str()?.to_owned(), fs::read_to_string(path).ok()?);
    let entries = if extension == "list" { lines(&text) } else { stanzas(&text) };
    Some(entries.into_iter().map(|text| Source { file: file.clone(), extension, text }).collect())
}

fn lines(text: &str) -> Vec<String> {
    let lines = text.lines().filter_map(|line| line.split('#').next());
    lines.filter(|line| line.split_whitespace().next() == Some("deb")).map(|line| format!("{line}\n")).collect()
}

fn stanzas(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let stanzas = lines.split(|line| line.trim().is_empty()).filter(|stanza| !stanza.is_empty());
    stanzas.map(|stanza| stanza.join("\n") + "\n").collect()
}
