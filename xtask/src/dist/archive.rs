//! A tar.gz that depends only on its files' names and contents.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use refit_model::Digest;

/// Modes and contents, by path.
#[derive(Clone, Default)]
pub struct Files(BTreeMap<String, (u32, Vec<u8>)>);

impl Files {
    pub fn add(&mut self, path: &str, content: impl Into<Vec<u8>>) {
        self.0.insert(path.to_owned(), (0o644, content.into()));
    }

    pub fn add_program(&mut self, path: &str, from: &Path) -> Result<()> {
        let content = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
        self.0.insert(path.to_owned(), (0o755, content));
        Ok(())
    }

    pub fn add_folder(&mut self, prefix: &str, folder: &Path) -> Result<()> {
        for name in super::names_in(folder)? {
            match folder.join(&name) {
                inner if inner.is_dir() => self.add_folder(&format!("{prefix}{name}/"), &inner)?,
                file => self.add(&format!("{prefix}{name}"), fs::read(file)?),
            }
        }
        Ok(())
    }

    /// With all files in the folder `root`.
    pub fn write(&self, root: &str, to: &Path) -> Result<Digest> {
        let mut tar = tar::Builder::new(GzEncoder::new(File::create(to)?, Compression::default()));
        for (path, (mode, content)) in &self.0 {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(*mode);
            header.set_uid(0);
            header.set_gid(0);
            // GNU tar calls a time of 0 implausible.
            header.set_mtime(1_000_000_000);
            tar.append_data(&mut header, format!("{root}/{path}"), &content[..])?;
        }
        tar.into_inner()?.finish()?;
        Ok(Digest::of_reader(File::open(to)?)?)
    }
}
