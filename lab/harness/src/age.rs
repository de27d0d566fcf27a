//! Keys from the real `age-keygen`, and files through the real `age`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::tools::programs;

#[derive(Debug)]
pub struct AgeKey {
    pub identity: PathBuf,
    pub recipient: String,
    programs: PathBuf,
}

impl AgeKey {
    /// `flags` are those of `age-keygen`.
    pub fn generate(identity: PathBuf, flags: &[&str]) -> Result<Self> {
        let programs = programs("age=1.3.1", &["age", "age-keygen"])?;
        Command::new(programs.join("age-keygen")).args(flags).arg("-o").arg(&identity).text()?;
        let recipient = Command::new(programs.join("age-keygen")).arg("-y").arg(&identity).text()?;
        Ok(Self { identity, recipient, programs })
    }

    pub fn decrypt(&self, encrypted: &Path, plain: &Path) -> Result<()> {
        self.age().arg("--decrypt").args([Path::new("-o"), plain, encrypted]).run()
    }

    pub fn encrypt(&self, plain: &Path, encrypted: &Path) -> Result<()> {
        self.age().arg("--encrypt").args([Path::new("-o"), encrypted, plain]).run()
    }

    fn age(&self) -> Command {
        let mut age = Command::new(self.programs.join("age"));
        age.arg("--identity").arg(&self.identity);
        age
    }
}
