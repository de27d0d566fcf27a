//! One file with everything that refit said in a scenario, written as it happens.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Debug)]
pub struct Log {
    path: PathBuf,
}

impl Log {
    pub fn create(path: PathBuf) -> Result<Self> {
        fs::write(&path, "").with_context(|| format!("creating {}", path.display()))?;
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn writer(&self) -> Result<File> {
        Ok(File::options().append(true).open(&self.path)?)
    }

    pub fn append(&self, text: &str) -> Result<()> {
        Ok(self.writer()?.write_all(format!("{text}\n").as_bytes())?)
    }

    pub fn announce(&self, args: &[impl AsRef<OsStr>]) -> Result<()> {
        let args: Vec<_> = args.iter().map(|arg| arg.as_ref().to_string_lossy()).collect();
        self.append(&format!("\n$ refit {}", args.join(" ")))
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.path)?).into_owned())
    }
}
