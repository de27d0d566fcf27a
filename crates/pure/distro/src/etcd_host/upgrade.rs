//! The way from one etcd to another, and each member's step on it.

use std::time::Duration;

use refit_model::{Version, goal::Release, step::Op, version::VersionRequest};

use super::{EtcdHost, UNIT, settings};
use crate::{
    kubeadm::{API_SERVER_MANIFEST, ETCD_MANIFEST, etcd_proof},
    releases::{etcd_stop_before_next_minor, loses_writes, removes_etcd_flag},
};

/// No etcd has had this many.
const MAX_MINORS: i64 = 20;

/// The releases that come before `target`: each minor between, and the oldest member's own if that needs a stop.
pub fn way_to(target: &Version, oldest: &Version) -> Result<Vec<VersionRequest>, String> {
    if !(0..=MAX_MINORS).contains(&target.minors_ahead_of(oldest)) {
        return Err(format!("refit knows no way from etcd {oldest} to {target}"));
    }
    let needs_stop = etcd_stop_before_next_minor(oldest).is_some_and(|stop| *oldest < stop);
    let minors = oldest.minor.saturating_add(u32::from(!needs_stop))..target.minor;
    Ok(minors.map(|minor| VersionRequest::NewestPatch { major: target.major, minor }).collect())
}

/// Why these releases, in this order, are not safe to go through.
pub fn refusal_of_path(path: &[Version]) -> Option<String> {
    if let Some(faulty) = path.iter().find(|version| loses_writes(version)) {
        return Some(format!("etcd {faulty} can lose writes after a crash; take a later patch"));
    }
    path.iter().zip(path.iter().skip(1)).find_map(|(version, next)| {
        let stop = etcd_stop_before_next_minor(version).filter(|stop| version < stop)?;
        Some(format!("every member needs {stop} or later before {next}, and the newest to be had is {version}"))
    })
}

impl EtcdHost {
    /// A member whose new release does not stay up goes back by itself, unless its start `is_final`.
    pub fn upgrade(&self, release: &Release, is_final: bool, patience: Duration) -> Result<Vec<Op>, String> {
        let pod = self.facts.manifests.get(ETCD_MANIFEST).map(|pod| pod.flags.clone());
        if pod.is_some() && self.facts.manifests.contains_key(API_SERVER_MANIFEST) {
            return Err("etcd is part of kubeadm's control plane, and moves with `refit upgrade`".to_owned());
        }
        let flags = self.unit.as_ref().map(settings::flags).or(pod).unwrap_or_default();
        if let Some(flag) = flags.keys().find(|flag| removes_etcd_flag(&release.version, flag)) {
            return Err(format!("etcd {} does not start with --{flag}; replace or remove that first", release.version));
        }
        let (mut ops, no_return) = (self.install(release)?, is_final.then_some(Op::PointOfNoReturn));
        match self.unit {
            Some(_) => {
                let restart = Op::RestartUnit { unit: UNIT.to_owned(), within_seconds: patience.as_secs() };
                ops.extend(no_return.into_iter().chain([restart]));
            }
            None => ops = no_return.into_iter().chain(ops).chain(etcd_proof(&self.facts, &release.version)?).collect(),
        }
        Ok(ops)
    }
}
