//! What everything is called, and where it lies.

use std::path::{Path, PathBuf};

use refit_model::{
    Digest,
    backup::{BackupInfo, ClusterIdentity, DatastoreKind},
    text::stamped,
};

use crate::{Location, StoreError, disk};

pub const MANIFEST: &str = "backup.json";
pub const HOSTS: &str = "hosts";
pub const RECORD: &str = "record.json";
pub const ENCRYPTED: &str = ".age";
/// Starts the name of whatever is still being written, or already being removed.
pub const PARTIAL: &str = ".partial-";

/// Leaves room for a prefix and a suffix within the usual 255 bytes.
const MAX_NAME_CHARS: usize = 128;

pub fn snapshot_file(datastore: DatastoreKind) -> Option<&'static str> {
    match datastore {
        DatastoreKind::Etcd => Some("etcd.db"),
        DatastoreKind::Sqlite => Some("state.db"),
        DatastoreKind::External => None,
    }
}

/// Found by fingerprint, since each kubeconfig may call the cluster something else. It need not exist.
pub fn cluster_folder(destination: &Location, cluster: &ClusterIdentity) -> Result<Location, StoreError> {
    let suffix = format!("-{}", cluster.fingerprint.short());
    // A bucket is not searched, so that it takes no network to know the place.
    let Location::Disk(root) = destination else { return Ok(destination.join(&format!("cluster{suffix}"))) };
    let existing = disk::names_in(root)?.into_iter().find(|name| name.ends_with(&suffix) && root.join(name).is_dir());
    Ok(destination.join(&existing.unwrap_or_else(|| safe(&cluster.name) + &suffix)))
}

pub fn scratch(state_dir: &Path) -> PathBuf {
    state_dir.join("scratch")
}

pub fn state_folder(state_dir: &Path, cluster: &ClusterIdentity) -> PathBuf {
    state_dir.join("clusters").join(cluster.fingerprint.short())
}

/// `number` counts from 1, and tells apart backups with one label in one second.
pub fn backup_name(info: &BackupInfo, number: u32) -> String {
    let name = format!("{}-{}", stamped("", info.taken_at), safe(&info.label));
    if number == 1 { name } else { format!("{name}-{number}") }
}

/// Relative to the backup. A name that had to be changed gets a digest, so that no two hosts share a file.
pub fn host_archive(host: &str) -> String {
    match safe(host) {
        name if name == host => format!("{HOSTS}/{name}.tar"),
        name => format!("{HOSTS}/{name}-{}.tar", Digest::of(host.as_bytes()).short()),
    }
}

/// Whether a name that was read from elsewhere stays within the folder that it is joined to, and is not hidden.
pub fn is_plain(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_plain_char)
}

fn is_plain_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_')
}

fn safe(text: &str) -> String {
    let plain: String = text.chars().map(|c| if is_plain_char(c) { c } else { '-' }).take(MAX_NAME_CHARS).collect();
    match plain.trim_matches(['.', '-']) {
        "" => "unnamed".to_owned(),
        name => name.to_owned(),
    }
}
