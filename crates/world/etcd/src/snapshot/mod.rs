//! Verifying a snapshot file: a bbolt database, then the SHA-256 of that database.
//!
//! ```text
//! meta ──► root bucket ──► buckets (key, meta, cluster, …) ──► keys and values
//!   └────► freelist, if stored
//! ```
//!
//! Time is linear in the file's size whatever it holds. Memory is one bit a page, and under 2 MiB besides.
//! Only little-endian files are read, which leaves out those written on s390x.

mod contents;
mod cursor;
mod error;
mod holdings;
mod meta;
mod pages;

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    panic,
    path::Path,
    thread,
};

pub use error::{Defect, SnapshotError};
pub use holdings::holdings;
use meta::Meta;
use refit_model::{Digest, digest::Hasher, etcd::SnapshotSummary};

const DIGEST_BYTES: u64 = 32;
const CHUNK_BYTES: usize = 256 << 10;

/// Checks the trailing digest and every page in use. Blocks while it reads the whole file, and gives that file's digest too.
pub fn verify(path: &Path) -> Result<(SnapshotSummary, Digest), SnapshotError> {
    inspect(path).map_err(|defect| SnapshotError { path: path.to_owned(), defect })
}

fn inspect(path: &Path) -> Result<(SnapshotSummary, Digest), Defect> {
    // Before opening it, since opening a pipe waits for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(Defect::NotAFile);
    }
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let meta = Meta::read(&file, size)?;
    let database_bytes = database_bytes(size, &meta)?;
    thread::scope(|scope| {
        let digest = thread::Builder::new().spawn_scoped(scope, || check_digest(&file, database_bytes))?;
        let summary = contents::summarize(&file, &meta, database_bytes);
        // A wrong digest explains any damage to the structure, so it is reported first.
        let digest = digest.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
        Ok((summary?, digest))
    })
}

/// Where the digest starts. A database is whole pages, so the size alone tells whether there is one.
fn database_bytes(size: u64, meta: &Meta) -> Result<u64, Defect> {
    let in_use = meta.page_count.saturating_mul(meta.page_size);
    let expected = in_use.saturating_add(DIGEST_BYTES);
    match size % meta.page_size {
        0 if size >= in_use => Err(Defect::NoDigest),
        _ if size < expected => Err(Defect::Truncated { size, expected }),
        DIGEST_BYTES => Ok(size - DIGEST_BYTES),
        _ => Err(Defect::TooLong { size, expected }),
    }
}

fn check_digest(file: &File, database_bytes: u64) -> Result<Digest, Defect> {
    let mut hasher = hash_prefix(file, database_bytes)?;
    let mut trailer = [0; DIGEST_BYTES as usize];
    file.read_exact_at(&mut trailer, database_bytes)?;
    if hasher.clone().finish().0 != trailer {
        return Err(Defect::DigestMismatch);
    }
    hasher.update(&trailer);
    Ok(hasher.finish())
}

fn hash_prefix(file: &File, length: u64) -> io::Result<Hasher> {
    let (mut hasher, mut buffer) = (Hasher::default(), vec![0; CHUNK_BYTES]);
    for start in (0..length).step_by(CHUNK_BYTES) {
        let chunk = &mut buffer[..(length - start).min(CHUNK_BYTES as u64) as usize];
        file.read_exact_at(chunk, start)?;
        hasher.update(chunk);
    }
    Ok(hasher)
}

/// The little-endian integer in up to eight bytes.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
