//! Runs a program with some folders replaced by empty ones that only it sees, and that end with it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::program::Program;
use crate::{Error, error::During};

/// Takes the folders, `--`, and the program with its arguments.
const SCRIPT: &str =
    r#"while [ "$1" != -- ]; do mount -t tmpfs -o mode=700 refit "$1" || exit; shift; done; shift; exec "$@""#;

/// The mount points that had to be made. They are removed when this is dropped.
pub struct MountPoints(Vec<PathBuf>);

/// Cleaning up afterwards would not do: another run of the same program may be writing there for real.
pub fn hide(folders: &[String], program: &Path) -> Result<(Program, MountPoints), Error> {
    let mut made = MountPoints(Vec::new());
    if folders.is_empty() {
        return Ok((Program::new(program), made));
    }
    for folder in folders.iter().map(Path::new) {
        match fs::create_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => made.0.push(created.during("create", folder).map(|()| folder.to_owned())?),
        }
    }
    let shell = Program::new("unshare").args(["--mount", "--propagation=private", "sh", "-c", SCRIPT, "sh"]);
    Ok((shell.args(folders).args(["--"]).args([program]), made))
}

impl Drop for MountPoints {
    fn drop(&mut self) {
        for folder in &self.0 {
            // Fails, as it should, if something has been put there meanwhile.
            fs::remove_dir(folder).ok();
        }
    }
}
