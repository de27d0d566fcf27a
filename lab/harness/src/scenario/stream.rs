//! The stdout or stderr of one background run. Each has a file of its own, so that two runs can be told apart.

use std::fs::File;
use std::io::{Read, Write};

use anyhow::Result;
use tempfile::NamedTempFile;

use super::log::Log;

#[derive(Debug)]
pub struct Stream {
    file: NamedTempFile,
    heard: Vec<u8>,
}

impl Stream {
    pub fn new() -> Result<Self> {
        Ok(Self { file: NamedTempFile::new()?, heard: Vec::new() })
    }

    pub fn writer(&self) -> Result<File> {
        Ok(self.file.reopen()?)
    }

    /// Reads what is new, and copies it to `log`.
    pub fn catch_up(&mut self, log: &Log) -> Result<()> {
        let known = self.heard.len();
        self.file.read_to_end(&mut self.heard)?;
        Ok(log.writer()?.write_all(&self.heard[known..])?)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.heard).into_owned()
    }

    pub fn forget(&mut self) {
        self.heard.clear();
    }
}
