//! What goes wrong with a store. Each message is whole, since the engine passes errors on as text.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use refit_etcd::{Defect, SnapshotError};
use refit_sqlite::SqliteError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{operation} {}: {cause}{}", path.display(), advice(cause))]
    Io { operation: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "the file system at {} ignores file modes (asked for 600, got {mode:o}), so others could read the cluster's \
         keys; mount it for its owner alone, or choose another folder",
        path.display()
    )]
    NotPrivate { path: PathBuf, mode: u32 },
    #[error("{} cannot be understood: {cause}", path.display())]
    Malformed { path: PathBuf, cause: serde_json::Error },
    #[error("{} is the record of another cluster; move it away", .0.display())]
    ForeignRecord(PathBuf),
    #[error("{} holds no backup.json; give one backup's folder, or a snapshot file", .0.display())]
    NotABackup(PathBuf),
    #[error("{} {problem}; do not rely on this backup", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Database(#[from] SqliteError),
    #[error("{} is neither a folder nor like s3://BUCKET/PREFIX", .0.display())]
    UnknownScheme(PathBuf),
    #[error("{0}")]
    BucketSettings(String),
    #[error("{operation} {place}: {cause}")]
    Bucket { operation: &'static str, place: String, cause: String },
    #[error("{0}")]
    Keys(String),
    #[error("{} is encrypted; give the file with its key as --identity", .0.display())]
    Encrypted(PathBuf),
    #[error("{} is encrypted to another key; give the right --identity", .0.display())]
    OtherKey(PathBuf),
    #[error("the snapshot broke off: {0}")]
    BrokenStream(String),
}

impl StoreError {
    /// Whether it says that a backup is unsound, and not merely that it could not be looked at.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Snapshot(error) => !matches!(error.defect, Defect::Unreadable(_)),
            Self::Malformed { cause, .. } => !cause.is_io(),
            other => matches!(other, Self::Damaged { .. } | Self::Database(_)),
        }
    }
}

/// For `map_err`.
pub(crate) fn doing(operation: &'static str, path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |cause| StoreError::Io { operation, path: path.to_owned(), cause }
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            "; make room there, or choose another folder"
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::NotADirectory => {
            "; refit needs a folder that this user can read and write"
        }
        _ => "",
    }
}
