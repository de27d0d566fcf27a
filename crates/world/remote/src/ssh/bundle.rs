//! A dynamic build of refit together with its loader and libraries, for hosts whose own are too old for it.
//!
//! It lies in a folder named by its digest, so a newer one never changes a file that a running step uses. `bin/refit`
//! is then a wrapper that points there.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

use refit_model::{Digest, host::HostError};

use super::{
    elf,
    link::{Link, promptly},
    script::{Script, quote},
    stage::{MAX_REPLY_MIB, send},
};

const PLACE: &str = concat!(include_str!("scripts/receive.sh"), include_str!("scripts/place.sh"));
const PROGRAM: &str = "refit";
const LOADER: &str = "ld.so";

pub struct Bundle {
    /// By the name that each has on a host, which for a library is its soname.
    files: BTreeMap<String, (PathBuf, Digest)>,
}

/// If `path` is this process's executable, a name for it that survives a rebuild and that children can use too.
pub fn running_executable(path: &Path) -> Option<PathBuf> {
    let running = fs::canonicalize("/proc/self").ok()?.join("exe");
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let is_running = fs::read_link(&running).ok()? == path || identity(path)? == identity(&running)?;
    is_running.then_some(running)
}

impl Bundle {
    /// Blocks. `None` for a static program. It runs the program's loader, so the program must be a trusted one.
    pub fn of(program: &Path) -> io::Result<Option<Self>> {
        let Some((loader, listing)) = list_libraries(program)? else { return Ok(None) };
        let files = listing.lines().filter_map(library).chain([(LOADER, &*loader), (PROGRAM, program)]);
        let hashed =
            files.map(|(name, path)| Ok((name.to_owned(), (path.to_owned(), Digest::of_reader(File::open(path)?)?))));
        Ok(Some(Self { files: hashed.collect::<io::Result<_>>()? }))
    }

    /// Tells the loader by a flag, since `LD_LIBRARY_PATH` would pass to the host's programs that refit runs.
    pub fn wrapper(&self, state_dir: &str) -> String {
        let folder = quote(&self.folder(state_dir));
        format!("#!/bin/sh\nexec {folder}/{LOADER} --library-path {folder} {folder}/{PROGRAM} \"$@\"\n")
    }

    pub fn program_path(&self, state_dir: &str) -> String {
        format!("{}/{PROGRAM}", self.folder(state_dir))
    }

    /// Sends those files that the host lacks, or has damaged.
    pub async fn complete(&self, link: &Link, state_dir: &str) -> Result<(), HostError> {
        let folder = self.folder(state_dir);
        let look = Script::new(r#"cd "$1" && sha256sum -- *; true"#, [&folder])?;
        let present = promptly(link.run(&look, tokio::io::empty(), MAX_REPLY_MIB)).await?;
        let present = String::from_utf8_lossy(&present);
        for (name, (path, digest)) in &self.files {
            if !present.lines().any(|line| line == format!("{digest}  {name}")) {
                let place = Script::new(PLACE, [&folder, name, &digest.to_string()])?;
                send(link, &place, path).await?;
            }
        }
        Ok(())
    }

    fn folder(&self, state_dir: &str) -> String {
        let contents: Vec<_> = self.files.iter().map(|(name, (_, digest))| format!("{digest} {name}")).collect();
        format!("{state_dir}/lib/{}", Digest::of(contents.join("\n").as_bytes()))
    }
}

/// Blocks. The loader and the libraries of a trusted program, each where the program looks for it.
pub fn files_to_run(program: &Path) -> io::Result<Vec<PathBuf>> {
    let Some((loader, listing)) = list_libraries(program)? else { return Ok(Vec::new()) };
    Ok(listing.lines().filter_map(library).map(|(_, path)| path.to_owned()).chain([loader]).collect())
}

/// The loader, and what it says.
fn list_libraries(program: &Path) -> io::Result<Option<(PathBuf, String)>> {
    let Some(loader) = elf::loader_of(program)? else { return Ok(None) };
    let listing = Command::new(&loader).arg("--list").arg(program).env_remove("LD_PRELOAD").output()?;
    if !listing.status.success() {
        return Err(io::Error::other(format!("{} --list ended with {}", loader.display(), listing.status)));
    }
    Ok(Some((loader, String::from_utf8_lossy(&listing.stdout).into_owned())))
}

/// Reads `libc.so.6 => /lib/libc.so.6 (0x7f00)`. Other lines stand for the loader, or for the kernel's own library.
fn library(line: &str) -> Option<(&str, &Path)> {
    let (soname, place) = line.trim().split_once(" => ")?;
    let (path, _address) = place.rsplit_once(" (")?;
    (!soname.contains('/')).then_some((soname, Path::new(path)))
}
