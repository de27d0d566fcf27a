//! Releases of k3s and RKE2, laid out as their assets are on GitHub.

mod catalog;
mod image_list;
mod names;
mod shelf;
pub mod tarball;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use refit_model::{
    Flavor, Version,
    goal::{Artifact, ArtifactKind},
    node::Arch,
};

pub use self::shelf::Shelf;
use self::{
    catalog::{Asset, Catalog},
    names::ImageSet,
};
use crate::{FetchError, Fetched, Wanted, cache::Cache};

pub async fn fetch(shelf: &Shelf, version: &Version, wanted: &Wanted, cache_dir: &Path) -> Result<Fetched, FetchError> {
    let flavor = version.flavor();
    if let Some((name, _)) = wanted.programs.iter().find(|(name, _)| name != flavor.program()) {
        return Err(FetchError::NoSuchProgram { flavor, name: name.clone() });
    }
    let programs: BTreeSet<&Arch> = wanted.programs.iter().map(|(_, arch)| arch).collect();
    let on_hosts: BTreeMap<&String, ImageSet> =
        wanted.archives.iter().filter_map(|file| Some((file, ImageSet::of(flavor, file)?))).collect();
    let archs = wanted.archs.iter().chain(programs.iter().copied()).chain(on_hosts.values().map(|set| &set.arch));
    let mut archs: BTreeSet<Arch> = archs.cloned().collect();
    if archs.is_empty() {
        archs.insert(Arch::new("amd64"));
    }

    // All that is missing is found before anything large is read.
    let catalog = Catalog::read(shelf, version, archs).await?;
    let mut files = Vec::new();
    for arch in programs {
        files.push((ArtifactKind::Program { arch: arch.clone() }, catalog.program(arch).await?));
    }
    let mut archives = Vec::new();
    for (file, set) in &on_hosts {
        archives.push(catalog.archive_like(file, set).await?);
    }
    for file in shelf.names().await? {
        if let Some(arch) = ImageSet::of(flavor, &file).map(|set| set.arch).filter(|arch| wanted.archs.contains(arch)) {
            archives.push(catalog.exactly(file, &arch).await?);
        }
    }
    archives.sort_by(|a, b| a.name.cmp(&b.name));
    archives.dedup_by(|a, b| a.name == b.name);
    files.extend(archives.into_iter().map(|asset| (ArtifactKind::ImageArchive, asset)));
    let listed = catalog.listed().await?;

    let jobs = files.into_iter().map(|(kind, asset)| obtain(shelf, flavor, kind, asset, cache_dir));
    let mut fetched = Fetched::gather(version, jobs).await?;
    (fetched.release.etcd, fetched.release.images) = listed;
    Ok(fetched)
}

async fn obtain(
    shelf: &Shelf,
    flavor: Flavor,
    kind: ArtifactKind,
    asset: Asset,
    cache_dir: &Path,
) -> Result<(Artifact, PathBuf), FetchError> {
    let (mut measured, mut path) = shelf.get(&asset.name, asset.digest, cache_dir).await?;
    let ArtifactKind::Program { arch } = &kind else { return Ok((measured.artifact(kind, asset.name), path)) };
    if asset.name != names::program(flavor, arch) {
        let place = shelf.place(&asset.name);
        let unpack = move |to: &mut _| tarball::copy_program(&path, "bin/rke2", to, place);
        (measured, path) = Cache::open(cache_dir).await?.make(unpack).await?;
    }
    Ok((measured.artifact(kind, flavor.program().to_owned()), path))
}
