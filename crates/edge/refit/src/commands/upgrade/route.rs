//! The releases that the control plane passes on its way to a target.

use anyhow::{Context, Result, bail, ensure};
use refit_distro::{hops::minors_between, releases::newest_known_beside};
use refit_fetch::Source;
use refit_model::{Version, goal::Release, version::VersionRequest};

use super::{artifacts, survey::Survey};

/// Without their artifacts. Of the `named` releases, those are left out whose minor the cluster has reached.
pub async fn on_the_way(survey: &Survey, source: &Source, target: &Version, named: &[Version]) -> Result<Vec<Release>> {
    if let Some(stray) = named.iter().find(|it| target.minors_ahead_of(it) < 1) {
        bail!("--through {stray} is not on the way to {target}; name releases of the minors before that");
    }
    let (distribution, mut releases) = (survey.distribution, Vec::new());
    let running = distribution.control_plane_version(&survey.snapshot);
    for passed in running.iter().flat_map(|running| minors_between(running, target)) {
        let Version { major, minor, .. } = passed;
        let mut named = named.iter().filter(|it| it.minors_ahead_of(&passed) == 0);
        let request = named.next().cloned().map_or(VersionRequest::NewestPatch { major, minor }, VersionRequest::Exact);
        ensure!(named.next().is_none(), "--through names several releases of {major}.{minor}; give one");
        let version = resolve(survey, source, &request).await.with_context(|| {
            format!("the way to {target} needs a release of {major}.{minor}, which --through can name")
        })?;
        releases.push(Release::without_artifacts(version));
    }
    Ok(releases)
}

/// For a minor, a dry run from a dump asks no upstream. It takes the newest patch that refit knows of or the dump runs, or else the first.
pub async fn resolve(survey: &Survey, source: &Source, request: &VersionRequest) -> Result<Version> {
    match *request {
        VersionRequest::NewestPatch { major, minor } if survey.dump.is_some() && source.is_upstream() => {
            let first = survey.distribution.flavor().first_build_of(&Version::new(major, minor, 0));
            let running = survey.distribution.control_plane_version(&survey.snapshot).filter(|it| request.admits(it));
            Ok(running.into_iter().fold(newest_known_beside(&first).unwrap_or(first), Ord::max))
        }
        _ => artifacts::resolve(source, request, survey.distribution).await,
    }
}
