//! The releases that the control plane passes on its way to a target.

use anyhow::{Context, Result, bail, ensure};
use refit_distro::{hops::minors_between, releases::newest_known_beside};
use refit_fetch::Source;
use refit_model::{Version, goal::Release, version::VersionRequest};

use super::{artifacts, survey::Survey};
use crate::cli::UpgradeArgs;

/// The releases of `--through`. Standing flags may also name some on the way to a later upgrade.
pub fn named(args: &UpgradeArgs, target: &Version) -> Result<Vec<Version>> {
    let (before, strays): (Vec<_>, Vec<_>) =
        args.through.iter().cloned().partition(|it| target.minors_ahead_of(it) > 0);
    match strays.first() {
        Some(stray) if !args.are_standing => {
            bail!("--through {stray} is not on the way to {target}; name releases of the minors before that")
        }
        _ => Ok(before),
    }
}

/// Without their artifacts. Of the `named` releases, those are left out whose minor the cluster has reached.
pub async fn on_the_way(survey: &Survey, source: &Source, target: &Version, named: &[Version]) -> Result<Vec<Release>> {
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

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::cli::{Cli, Command};

    #[test]
    fn only_standing_flags_may_name_a_release_that_is_not_on_the_way() {
        let cli = Cli::parse_from(["refit", "upgrade", "--to=1.34", "--through=1.33.4,1.34.1,1.35.0"]);
        let Command::Upgrade(mut args) = cli.command else { panic!("it is no upgrade") };
        let target = Version::new(1, 34, 3);

        assert!(named(&args, &target).unwrap_err().to_string().starts_with("--through v1.34.1 is not on the way"));
        args.are_standing = true;
        assert_eq!(named(&args, &target).unwrap(), [Version::new(1, 33, 4)]);
    }
}
