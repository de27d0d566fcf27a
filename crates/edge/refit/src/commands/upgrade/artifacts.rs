//! Gets a release's files onto this machine, verified.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use refit_distro::Distribution;
use refit_fetch::{Source, Wanted};
use refit_model::{
    Flavor, Version,
    goal::{ArtifactKind, Release},
    text::chain,
    version::VersionRequest,
};

use super::survey::Survey;
use crate::{live::Live, places, view};

/// The very release that is meant.
pub async fn resolve(source: &Source, request: &VersionRequest, distribution: &dyn Distribution) -> Result<Version> {
    let flavor = distribution.flavor();
    let target = match request.exact() {
        Some(exact) => exact.clone(),
        None => source.resolve(flavor, request).await?,
    };
    ensure!(
        target.flavor() == flavor,
        "this cluster runs {}, and {target} is no release of that; ask for one like {}, or for {}.{}",
        distribution.name(),
        flavor.first_build_of(&target),
        target.major,
        target.minor
    );
    Ok(target)
}

/// The hops, with their artifacts.
pub async fn fetch(live: &Live, source: &Source, hops: &[Release], survey: &Survey) -> Result<Vec<Release>> {
    stream::iter(hops).then(|hop| fetch_one(live, source, &hop.version, survey)).try_collect().await
}

/// The programs that no package brings, for the hosts' architectures, and the release's images.
async fn fetch_one(live: &Live, source: &Source, version: &Version, survey: &Survey) -> Result<Release> {
    let (wanted, flavor) = (wanted(live, survey)?, version.flavor());
    // Then the hosts get everything themselves, and this machine needs no internet.
    let is_optional = wanted.programs.is_empty() && wanted.archives.is_empty() && source.is_upstream();
    let nothing = || Release::without_artifacts(version.clone());
    if is_optional && flavor == Flavor::Kubernetes {
        return Ok(nothing());
    }
    view::note(&format!("Verifying the artifacts of {version} from {source}"));
    let fetched = match source.fetch(version, &wanted, &places::cache()?).await {
        Err(error) if is_optional && error.is_unreachable() => {
            view::warning(&format!("whether {version} exists will show when the hosts fetch it: {}", chain(&error)));
            return Ok(nothing());
        }
        fetched => fetched?,
    };
    live.ssh.provide(fetched.paths);
    Ok(fetched.release)
}

fn wanted(live: &Live, Survey { distribution, snapshot, .. }: &Survey) -> Result<Wanted> {
    let (mut programs, mut archives, mut archs) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (node, host) in snapshot.nodes.values().filter_map(|node| Some((node, snapshot.host(&node.name)?))) {
        let (name, arch) = (&node.name, &host.arch);
        if !live.node_archs.contains(arch) && !snapshot.skipped.contains(name) {
            bail!(
                "{name} runs Linux on {arch}, and this refit does not; give one that does with --node-binary {arch}=FILE"
            );
        }
        let own = distribution.programs(node, host).unwrap_or_default().into_iter();
        programs.extend(own.filter(|(_, it)| it.package.is_none()).map(|(name, _)| (name.to_owned(), arch.clone())));
        archives.extend(distribution.image_archives(node, host));
        archs.insert(arch.clone());
    }
    Ok(Wanted { programs: Vec::from_iter(programs), archives: Vec::from_iter(archives), archs: Vec::from_iter(archs) })
}

/// All nodes must get the same programs. Image archives may come and go, since a missing image is mended that way.
pub fn ensure_unchanged(frozen: &Release, fetched: &Release) -> Result<()> {
    for artifact in &fetched.artifacts {
        let ArtifactKind::Program { arch } = &artifact.kind else { continue };
        if let Some(first) = frozen.program(&artifact.name, arch).filter(|first| first.digest != artifact.digest) {
            bail!(
                "{} {} for {arch} has the checksum {}, and this upgrade began with {}; give the same --artifacts as then",
                artifact.name,
                fetched.version,
                artifact.digest.short(),
                first.digest.short()
            );
        }
    }
    Ok(())
}
