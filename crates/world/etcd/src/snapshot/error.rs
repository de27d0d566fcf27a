//! Why a file is not a snapshot to rely on.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("{} {defect}", path.display())]
pub struct SnapshotError {
    pub path: PathBuf,
    pub defect: Defect,
}

/// Each reads on from the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Defect {
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is not a regular file; give the file that `etcdctl snapshot save` wrote")]
    NotAFile,
    #[error("is empty; take the snapshot again")]
    Empty,
    #[error("is not an etcd snapshot: it has no database header; if it is compressed or an archive, unpack it first")]
    NotASnapshot,
    #[error("is not an etcd snapshot: it is another program's bbolt database, without the buckets `key` and `meta`")]
    ForeignDatabase,
    #[error("is truncated: it has {size} bytes and needs at least {expected}; copy it again or take a new snapshot")]
    Truncated { size: u64, expected: u64 },
    #[error("has {size} bytes where its header calls for {expected}; copy it again or take a new snapshot")]
    TooLong { size: u64, expected: u64 },
    #[error(
        "has no digest at its end, like a copy of etcd's member/snap/db, which may lack recent writes; \
         take a snapshot with `refit etcd backup` or `etcdctl snapshot save`"
    )]
    NoDigest,
    #[error("is corrupt: its content does not match the SHA-256 digest at its end; use another copy or backup")]
    DigestMismatch,
    #[error("holds a damaged database: page {page} {problem}; use another backup, or take one from another member")]
    Damaged { page: u64, problem: &'static str },
}

impl Defect {
    pub(super) fn unless(sound: bool, page: u64, problem: &'static str) -> Result<(), Self> {
        if sound { Ok(()) } else { Err(Self::Damaged { page, problem }) }
    }
}

impl From<io::Error> for Defect {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}
