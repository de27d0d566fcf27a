//! Gets a release's files onto this machine, verified.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use refit_fetch::Source;
use refit_model::{
    Version,
    goal::{ArtifactKind, Release},
};

use super::survey::Survey;
use crate::{live::Live, places, view};

/// The programs that no package brings, for the hosts' architectures, and the release's images.
pub async fn fetch(live: &Live, source: &Source, version: &Version, survey: &Survey) -> Result<Release> {
    let (snapshot, mut programs) = (&survey.snapshot, BTreeSet::new());
    for (name, host) in snapshot.nodes.keys().filter_map(|name| Some((name, snapshot.host(name)?))) {
        let arch = &host.arch;
        if !live.node_archs.contains(arch) && !snapshot.skipped.contains(name) {
            bail!(
                "{name} runs Linux on {arch}, and this refit does not; give one that does with --node-binary {arch}=FILE"
            );
        }
        let plain = survey
            .distribution
            .programs(host)
            .unwrap_or_default()
            .into_iter()
            .filter(|(_, program)| program.package.is_none());
        programs.extend(plain.map(|(program, _)| (program.to_owned(), arch.clone())));
    }
    // Then the hosts get everything themselves, and this machine needs no internet.
    if programs.is_empty() && *source == Source::upstream() {
        return Ok(Release { version: version.clone(), artifacts: Vec::new() });
    }
    view::note(&format!("Verifying the artifacts of {version} from {source}"));
    let fetched = source.fetch(version, &Vec::from_iter(programs), &places::cache()?).await?;
    live.ssh.provide(fetched.paths);
    Ok(fetched.release)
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
