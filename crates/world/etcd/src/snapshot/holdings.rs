//! The keys and the members in a snapshot. Memory grows with the number of keys, and not with their values.

use std::{fs::File, path::Path};

use bytes::Bytes;
use prost::Message;
use refit_model::{
    etcd::Member,
    holdings::{AUTHORITY_KEY, Holdings, fingerprints},
};
use serde::Deserialize;

use super::{
    Defect, SnapshotError,
    cursor::{Cursor, Entry},
    database_bytes,
    meta::Meta,
    pages::Pages,
};
use crate::wire::KeyValue;

/// etcd takes 1.5 MiB by default, and advises against more than 10.
const MAX_VALUE_BYTES: u64 = 64 << 20;
/// The length of a revision that marks a deletion.
const TOMBSTONE_BYTES: usize = 18;

#[derive(Deserialize)]
struct StoredMember {
    id: u64,
    #[serde(default)]
    name: String,
    #[serde(default, rename = "peerURLs")]
    peer_urls: Vec<String>,
}

/// Blocks while it reads the whole file, and leaves the digest to [`super::verify`].
pub fn holdings(path: &Path) -> Result<Holdings, SnapshotError> {
    read(path).map_err(|defect| SnapshotError { path: path.to_owned(), defect })
}

fn read(path: &Path) -> Result<Holdings, Defect> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let meta = Meta::read(&file, size)?;
    database_bytes(size, &meta)?;
    let (mut pages, mut holdings) = (Pages::new(&file, &meta)?, Holdings::default());
    let mut buckets = Cursor::at_page(&mut pages, meta.root)?;
    while let Some(bucket) = buckets.next(&mut pages)? {
        let add = match bucket.key {
            b"auth" => add_auth,
            b"key" => add_revision,
            b"members" => add_member,
            _ => continue,
        };
        let mut entries = Cursor::in_bucket(&mut pages, &bucket)?;
        while let Some(entry) = entries.next(&mut pages)? {
            let fits = entry.value.end - entry.value.start <= MAX_VALUE_BYTES;
            Defect::unless(fits, entry.page, "has a value of more than 64 MiB")?;
            let mut value = Vec::new();
            pages.read_in_chunks(entry.value.clone(), |chunk| value.extend_from_slice(chunk))?;
            let unreadable = Defect::Damaged { page: entry.page, problem: "has a value that etcd cannot read" };
            add(&mut holdings, &entry, value.into()).ok_or(unreadable)?;
        }
    }
    Ok(holdings)
}

/// Revisions ascend, so the last one of a key stands.
fn add_revision(holdings: &mut Holdings, entry: &Entry, value: Bytes) -> Option<()> {
    let KeyValue { key, mod_revision, value } = KeyValue::decode(value).ok()?;
    let key = String::from_utf8_lossy(&key).into_owned();
    if entry.key.len() == TOMBSTONE_BYTES {
        holdings.keys.remove(&key);
    } else if !key.is_empty() {
        // The empty one is what a bump of the revision leaves.
        if key.ends_with(AUTHORITY_KEY) {
            holdings.authorities = fingerprints(&value);
        }
        holdings.keys.insert(key, mod_revision);
    }
    Some(())
}

fn add_auth(holdings: &mut Holdings, entry: &Entry, value: Bytes) -> Option<()> {
    holdings.has_auth |= entry.key == b"authEnabled" && *value == [1];
    Some(())
}

fn add_member(holdings: &mut Holdings, _: &Entry, value: Bytes) -> Option<()> {
    let StoredMember { id, name, peer_urls } = serde_json::from_slice(&value).ok()?;
    holdings.members.push(Member { id, name, peer_urls, ..Member::default() });
    Some(())
}
