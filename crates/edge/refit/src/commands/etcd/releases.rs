//! Gets etcd's programs onto this machine, verified.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use refit_distro::{etcd_host::EtcdHost, releases::newest_known_etcd};
use refit_fetch::Source;
use refit_model::{Flavor, Version, goal::Release, version::VersionRequest};

use crate::{commands::operation::refusal, places, site::Site, view};

pub async fn resolve(source: &Source, request: &VersionRequest) -> Result<Version> {
    match request {
        VersionRequest::Exact(version) => Ok(version.clone()),
        VersionRequest::NewestPatch { major, minor } if !source.is_folder() => newest_known_etcd(*major, *minor)
            .with_context(|| format!("refit knows no patch of etcd {request}; name one")),
        _ => Ok(source.resolve(Flavor::Kubernetes, request).await?),
    }
}

/// What those hosts need of it. Static pods need nothing, since their hosts pull an image.
pub async fn fetch<'a>(
    site: &Site,
    source: &Source,
    version: &Version,
    hosts: impl Iterator<Item = &'a EtcdHost>,
    restores: bool,
) -> Result<Release> {
    let mut programs = BTreeSet::new();
    for host in hosts {
        let wanted =
            host.wanted(version, restores).map_err(|reason| refusal(format!("on {}, {reason}", host.endpoint.host)))?;
        programs.extend(wanted.into_iter().map(|name| (name.to_owned(), host.facts().arch.clone())));
    }
    if programs.is_empty() {
        return Ok(Release::without_artifacts(version.clone()));
    }
    view::note(&format!("Verifying etcd {version} from {source}"));
    let fetched = source.fetch_etcd(version, Vec::from_iter(programs), &places::cache()?).await?;
    site.ssh().provide(fetched.paths);
    Ok(fetched.release)
}
