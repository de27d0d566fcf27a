//! A place on a disk or in a bucket, and what can be done with either. Everything here blocks.

use std::{
    fs::{self, File},
    io::{BufReader, Read},
    path::{self, Path, PathBuf},
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{StoreError, bucket::Bucket, disk, error::doing, layout::MANIFEST, upload};

/// The record of 5,000 nodes takes about 2 MiB.
const MAX_JSON_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub enum Location {
    Disk(PathBuf),
    /// The key has no slash at either end.
    Bucket(Arc<Bucket>, String),
}

impl Location {
    /// A path, or `s3://BUCKET/PREFIX` with AWS's usual variables. Touches neither.
    pub fn parse(given: &Path) -> Result<Self, StoreError> {
        Self::parse_with(given, |name| std::env::var(name).ok())
    }

    pub fn parse_with(given: &Path, variable: impl Fn(&str) -> Option<String>) -> Result<Self, StoreError> {
        match given.to_str().and_then(|text| text.split_once("://")) {
            // It is remembered for runs in other working directories.
            None => path::absolute(given).map(Self::Disk).map_err(doing("finding", given)),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("s3") => {
                let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let parts: Vec<_> = prefix.split('/').filter(|part| !part.is_empty()).collect();
                Ok(Self::Bucket(Arc::new(Bucket::new(name, variable)?), parts.join("/")))
            }
            // The rest may hold a password.
            Some((scheme, _)) => Err(StoreError::UnknownScheme(format!("{scheme}://…").into())),
        }
    }

    /// As a person would write it.
    pub fn shown(&self) -> PathBuf {
        match self {
            Self::Disk(path) => path.clone(),
            Self::Bucket(bucket, key) => bucket.place(key).into(),
        }
    }

    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Disk(path) => Self::Disk(path.join(name)),
            Self::Bucket(bucket, key) => Self::Bucket(bucket.clone(), format!("{key}/{name}").trim_matches('/').into()),
        }
    }

    /// `None` if there is no such file.
    pub(crate) fn size(&self) -> Result<Option<u64>, StoreError> {
        match self {
            Self::Bucket(_, key) if key.is_empty() => Ok(None),
            Self::Bucket(bucket, key) => bucket.size(key),
            Self::Disk(path) => {
                let found = disk::unless_missing(fs::metadata(path)).map_err(doing("reading", path))?;
                Ok(found.filter(fs::Metadata::is_file).map(|found| found.len()))
            }
        }
    }

    pub(crate) fn read(&self) -> Result<Box<dyn Read>, StoreError> {
        match self {
            Self::Disk(path) => Ok(Box::new(File::open(path).map_err(doing("reading", path))?)),
            Self::Bucket(bucket, key) => {
                let gone = || doing("reading", &self.shown())(std::io::ErrorKind::NotFound.into());
                Ok(Box::new(bucket.get(key)?.ok_or_else(gone)?))
            }
        }
    }

    /// `None` if there is no such file.
    pub(crate) fn read_json<T: DeserializeOwned>(&self) -> Result<Option<T>, StoreError> {
        match self {
            Self::Disk(path) => disk::read_json(path),
            Self::Bucket(bucket, key) => {
                let Some(object) = bucket.get(key)? else { return Ok(None) };
                serde_json::from_reader(BufReader::new(object.take(MAX_JSON_BYTES)))
                    .map_err(|cause| StoreError::Malformed { path: self.shown(), cause })
            }
        }
    }

    /// Writes the file `name` here if `is_unchanged` holds and nobody else writes it meanwhile. Returns whether it did.
    pub(crate) fn swap_json(
        &self,
        name: &str,
        value: &impl Serialize,
        is_unchanged: impl FnOnce() -> Result<bool, StoreError>,
    ) -> Result<bool, StoreError> {
        match self {
            Self::Disk(path) => {
                disk::create_folder(path).and_then(|()| disk::swap_json(path, name, value, is_unchanged))
            }
            Self::Bucket(bucket, folder) => {
                let key = format!("{folder}/{name}");
                let condition = bucket.unchanged(&key)?;
                let text = disk::json_text(value).map_err(doing("writing", &self.shown()))?;
                Ok(is_unchanged()? && bucket.put(&key, text.into(), Some(condition))?)
            }
        }
    }

    /// Sorted, and empty if there is no such folder.
    pub(crate) fn names(&self) -> Result<Vec<String>, StoreError> {
        match self {
            Self::Disk(path) => disk::names_in(path),
            Self::Bucket(bucket, key) => {
                let below = bucket.keys_below(key)?;
                let mut names: Vec<_> =
                    below.iter().filter_map(|key| key.split('/').next()).map(str::to_owned).collect();
                names.sort();
                names.dedup();
                Ok(names)
            }
        }
    }

    /// Removes the backup `name`, so that it is never seen half removed.
    pub(crate) fn discard(&self, name: &str) -> Result<(), StoreError> {
        match self {
            Self::Disk(path) => disk::discard(path, name),
            Self::Bucket(bucket, key) => {
                // So that what an interruption leaves is removed as abandoned. A full bucket may refuse even this.
                let (folder, claim) = (format!("{key}/{name}"), upload::claim(key, name));
                let _ = bucket.put(&claim, Default::default(), None);
                let mut files = bucket.keys_below(&folder)?;
                files.sort_by_key(|file| file != MANIFEST);
                files.iter().try_for_each(|file| bucket.delete(&format!("{folder}/{file}")))?;
                bucket.delete(&claim)
            }
        }
    }
}
