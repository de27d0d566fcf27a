//! Graph data, in the layout of cincinnati-graph-data.
//!
//! ```text
//! version                 of the schema
//! channels/*.yaml         a name and its versions
//! blocked-edges/*.yaml    one block, or one risk
//! raw/metadata.json       more metadata for releases
//! ```

mod block;
mod channel;
mod raw;
mod yaml;

use std::collections::BTreeMap;

pub(crate) use block::Block;
use block::Patterns;
pub(crate) use channel::Channel;
pub(crate) use raw::Amendment;
use semver::Version;

use crate::mistake::{Mistakes, Notes};

const SCHEMA: Version = Version::new(1, 2, 0);
/// Files that a repository keeps among the data.
const BYSTANDERS: [&str; 3] = ["LICENSE", "OWNERS", "README"];

/// What could be read, and what was wrong with it.
#[derive(Debug, Default)]
pub struct Data {
    pub(crate) channels: Vec<Channel>,
    /// By the version that they lead to.
    blocks: BTreeMap<Version, Vec<Block>>,
    pub(crate) amendments: Vec<Amendment>,
    pub(crate) mistakes: Mistakes,
}

impl Data {
    /// Whether an entry at the top of the data's folder is to be passed to [`Data::read`], with all that is in it.
    pub fn includes(name: &str) -> bool {
        matches!(name, "version" | "channels" | "raw") || is_meant_for_blocks(name)
    }

    /// Takes each file's path within the folder, and its text.
    pub fn read<P: AsRef<str>, T: AsRef<str>>(files: impl IntoIterator<Item = (P, T)>) -> Self {
        let mut files: Vec<_> = files.into_iter().collect();
        files.sort_by(|(one, _), (other, _)| one.as_ref().cmp(other.as_ref()));

        let (mut data, mut mistakes, mut patterns) = (Self::default(), Mistakes::default(), Patterns::new());
        for (path, text) in &files {
            let (path, text) = (path.as_ref(), text.as_ref().trim_start_matches('\u{feff}'));
            let notes = &mut mistakes.at(path);
            match path.split_once('/').unwrap_or((path, "")) {
                ("version", "") => check_schema(text, notes),
                (_, name) if BYSTANDERS.iter().any(|bystander| name.starts_with(bystander)) && !is_yaml(name) => {}
                ("raw", "metadata.json") => data.amendments = raw::read(text, notes),
                ("channels", name) if is_yaml(name) => {
                    check_path("channels", notes);
                    data.channels.extend(Channel::read(text, notes));
                }
                (folder, _) if is_meant_for_blocks(folder) && (is_yaml(path) || block::is_declared_in(text)) => {
                    check_path("blocked-edges", notes);
                    if let Some(block) = Block::read(text, &mut patterns, notes) {
                        data.blocks.entry(block.to.version.clone()).or_default().push(block);
                    }
                }
                (folder, _) if Self::includes(folder) => {
                    notes
                        .warning("stray-file", "it is not read; the data is in *.yaml files, and in raw/metadata.json");
                }
                _ => {}
            }
        }

        if !files.iter().any(|(path, _)| path.as_ref() == "version") {
            mistakes.at("version").warning("schema", format!("it is missing; Cincinnati needs it, so write {SCHEMA}"));
        }
        if !files.iter().any(|(path, _)| path.as_ref().starts_with("channels/") && is_yaml(path.as_ref())) {
            mistakes
                .at("channels")
                .fatal("no-channels", "there is no channel; give the folder that has channels/*.yaml");
        }
        Self { mistakes, ..data }
    }

    pub fn channel_count(&self) -> usize {
        self.channels.len()
    }

    /// Of those without a risk.
    pub fn block_count(&self) -> usize {
        self.blocks().filter(|block| block.risk.is_none()).count()
    }

    pub fn risk_count(&self) -> usize {
        self.blocks().filter(|block| block.risk.is_some()).count()
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.values().flatten()
    }

    pub(crate) fn blocks_into(&self, version: &Version, architecture: &str) -> Vec<&Block> {
        // Early data wrote this one architecture as a pre-release.
        let alias = (architecture == "s390x").then(|| Version::parse(&format!("{version}-s390x")).ok()).flatten();
        let filed = [Some(version), alias.as_ref()].into_iter().filter_map(|name| self.blocks.get(name?)).flatten();
        filed.filter(|block| block.to.on(architecture).is_some()).collect()
    }
}

/// Also a misspelt folder, whose blocks would otherwise be lost without a word.
fn is_meant_for_blocks(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("block")
}

fn is_yaml(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, end)| ["yaml", "yml"].iter().any(|it| end.eq_ignore_ascii_case(it)))
}

fn check_path(folder: &str, notes: &mut Notes) {
    if !notes.place.rsplit_once('/').is_some_and(|(own, name)| own == folder && name.ends_with(".yaml")) {
        notes.error(
            "misnamed-file",
            format!("Cincinnati would skip it, though refit reads it; name it {folder}/NAME.yaml"),
        );
    }
}

fn check_schema(text: &str, notes: &mut Notes) {
    match Version::parse(text.trim()) {
        Ok(schema) if schema.major != SCHEMA.major => {
            notes.fatal("schema", format!("the schema is {schema}, and this refit reads {SCHEMA}"));
        }
        Ok(schema) if schema.minor > SCHEMA.minor => {
            notes.warning("schema", format!("what schema {schema} adds to {SCHEMA} is ignored; use a newer refit"));
        }
        Ok(_) => {}
        Err(_) => notes.fatal("schema", format!("it should hold the schema's version, such as {SCHEMA}")),
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs::File, io::read_to_string, path::PathBuf};

    use super::*;

    /// Of OpenShift's own graph data at commit 731d04247cc1.
    #[test]
    #[ignore = "needs REFIT_DATA"]
    fn every_field_of_the_real_data_is_read() {
        let path = PathBuf::from(std::env::var_os("REFIT_DATA").unwrap()).join("cincinnati/graph-data.tar.gz");
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(path).unwrap()));
        let files = archive.entries().unwrap().map(Result::unwrap).filter(|it| it.header().entry_type().is_file());
        let data = Data::read(files.map(|it| (it.path().unwrap().display().to_string(), read_to_string(it).unwrap())));

        fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> usize {
            items.collect::<BTreeSet<_>>().len()
        }
        let entries = || data.channels.iter().flat_map(|channel| &channel.versions);
        assert_eq!(
            [entries().count(), distinct(entries()), distinct(entries().map(|it| &it.version))],
            [8876, 1383, 1369]
        );
        let risks = || data.blocks().filter_map(|block| block.risk.as_ref());
        let rules = || risks().flat_map(|risk| &risk.matching_rules);
        let queries = || rules().filter_map(|rule| rule.promql.as_ref());
        assert_eq!([rules().count(), queries().count(), distinct(queries())], [1601, 1023, 64]);
        let (sources, targets) = (data.blocks().map(|it| it.from.as_str()), data.blocks().map(|it| &it.to));
        assert_eq!([distinct(risks().map(|risk| &risk.name)), distinct(sources), distinct(targets)], [124, 109, 660]);
        assert_eq!(data.amendments.len(), 4);
    }
}
