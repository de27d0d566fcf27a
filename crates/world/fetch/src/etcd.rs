//! etcd's programs, from the tarballs that it publishes.

use std::path::Path;

use refit_model::{Version, goal::ArtifactKind, node::Arch};

use crate::{
    FetchError, Fetched,
    assets::{Shelf, tarball},
    cache::Cache,
    checksum,
};

const SUMS: &str = "SHA256SUMS";

/// `None` if the release is not laid out so.
pub async fn fetch(
    shelf: &Shelf,
    version: &Version,
    programs: &[(String, Arch)],
    cache_dir: &Path,
) -> Result<Option<Fetched>, FetchError> {
    let Some(sums) = shelf.read_small(SUMS).await? else { return Ok(None) };
    let (sums, cache) = (checksum::of_all(&sums, &shelf.place(SUMS))?, Cache::open(cache_dir).await?);
    let mut found = Vec::new();
    // In turn, so that each tarball is downloaded once.
    for (program, arch) in programs {
        let stem = format!("etcd-{version}-linux-{arch}");
        let (name, inside) = (format!("{stem}.tar.gz"), format!("{stem}/{program}"));
        let digest =
            sums.get(&name).ok_or_else(|| FetchError::Unlisted { place: shelf.place(SUMS), name: name.clone() })?;
        let ((_, path), place) = (shelf.get(&name, *digest, cache_dir).await?, shelf.place(&name));
        let (measured, path) = cache.make(move |to| tarball::copy_program(&path, &inside, to, place)).await?;
        found.push((measured.artifact(ArtifactKind::Program { arch: arch.clone() }, program.clone()), path));
    }
    Fetched::gather(version, found.into_iter().map(async |file| Ok(file))).await.map(Some)
}
