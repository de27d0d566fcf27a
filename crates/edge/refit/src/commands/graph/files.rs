//! Graph data and releases on disk.

use std::{
    fs::{self, File, Metadata},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use refit_graph::{Data, Source};
use refit_model::text::{decode, size};

use crate::input::read_at_most;

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_DATA_BYTES: usize = 32 << 20;
/// Links are followed, since a mounted ConfigMap is made of them. These two also end a loop of links.
const MAX_DEPTH: usize = 8;
const MAX_ENTRIES: usize = 200_000;

/// Fails on any file that it cannot read, since that may be a block.
pub fn data(folder: &Path) -> Result<Data> {
    let (mut files, mut total) = (Vec::new(), 0);
    for (name, metadata) in walk(folder, Data::includes) {
        let path = folder.join(&name);
        let read = || {
            ensure!(metadata?.is_file(), "it is no regular file");
            text(&path, MAX_FILE_BYTES)
        };
        let text = read().with_context(|| format!("cannot read {}", path.display()))?;
        total += text.len();
        ensure!(total <= MAX_DATA_BYTES, "{} holds more than {}", folder.display(), size(MAX_DATA_BYTES as u64));
        files.push((name.to_string_lossy().into_owned(), text));
    }
    Ok(Data::read(files))
}

pub fn releases(folder: &Path, repository: &str) -> Result<Vec<Source>> {
    refit_fetch::release::shelf(folder, repository).context("cannot read the releases")
}

pub fn text(path: &Path, max_bytes: usize) -> Result<String> {
    Ok(decode(&read_at_most(File::open(path)?, max_bytes as u64)?))
}

/// Changes when a file of either folder comes, goes or is written. It opens none of them.
pub fn stamp(data: &Path, releases: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (name, metadata) in walk(data, Data::includes).into_iter().chain(walk(releases, |_| true)) {
        // Unlike the time of modification, no copying tool can set the time of change back.
        let state = metadata.ok().map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec()));
        (name, state).hash(&mut hasher);
    }
    hasher.finish()
}

/// The files in and under those entries of `root` that it `includes`, and the folders that cannot be listed.
fn walk(root: &Path, includes: fn(&str) -> bool) -> Vec<(PathBuf, io::Result<Metadata>)> {
    let (mut found, mut pending, mut entries) = (Vec::new(), vec![PathBuf::new()], 0);
    while let Some(name) = pending.pop() {
        entries += 1;
        let (path, depth) = (root.join(&name), name.components().count());
        if entries + pending.len() > MAX_ENTRIES {
            found.push((PathBuf::new(), Err(io::Error::other(format!("it has more than {MAX_ENTRIES} entries")))));
            break;
        }
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_dir() => match list(&path, depth) {
                Ok(children) => {
                    let wanted = children.iter().filter(|child| depth > 0 || includes(&child.to_string_lossy()));
                    pending.extend(wanted.map(|child| name.join(child)));
                }
                Err(error) => found.push((name, Err(error))),
            },
            other => found.push((name, other)),
        }
    }
    found
}

fn list(folder: &Path, depth: usize) -> io::Result<Vec<PathBuf>> {
    if depth >= MAX_DEPTH {
        return Err(io::Error::other(format!("it is more than {MAX_DEPTH} folders deep; look for a loop of links")));
    }
    let names = fs::read_dir(folder)?.take(MAX_ENTRIES).map(|entry| Ok(PathBuf::from(entry?.file_name())));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !is_litter(&name.to_string_lossy()));
    names.sort();
    Ok(names)
}

/// What git, editors, macOS and the kubelet hide among the files. Cincinnati does read `.name.yaml`.
fn is_litter(name: &str) -> bool {
    name.strip_prefix('.').is_some_and(|rest| !(rest.starts_with(char::is_alphanumeric) && rest.ends_with(".yaml")))
}
