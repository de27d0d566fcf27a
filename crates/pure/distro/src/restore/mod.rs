//! From a snapshot and the hosts' parts to the phases of a restore.
//!
//! ```text
//! stage ─► [kubelets] ─► stop ─► [old-programs] ─► swap ─► start-etcd ─► start ─► join ─► [agents]
//! ```
//!
//! Those in brackets are a rollback's. Nothing is disturbed before the first is through on every host, and no
//! member starts on the new data before all have left the old.

mod change;
mod part;

use std::time::Duration;

use refit_model::{
    Digest, Format, Snapshot, Version,
    backup::DatastoreKind,
    etcd::SnapshotSummary,
    goal::{Goal, Release},
    procedure::{ApiEndpoint, Phase, Procedure, Request, STOP},
    step::Op,
};

use self::change::Change;
pub use self::part::{Data, Embedded, Part};
use crate::{etcd_host::EtcdHost, kubeadm::ETCD_MANIFEST, rollback};

pub struct Restore<'a> {
    pub id: String,
    pub request: Request,
    pub datastore: DatastoreKind,
    pub snapshot: Digest,
    pub summary: &'a SnapshotSummary,
    /// By how much to raise the revision, where that can be done.
    pub bump: i64,
    pub servers: Vec<Part>,
    /// The names and addresses of the fenced hosts.
    pub gone: Vec<String>,
    pub with_etcd: Option<&'a Release>,
    pub rollback: Option<Rollback<'a>>,
    /// For a unit to come up.
    pub patience: Duration,
}

pub struct Rollback<'a> {
    pub goal: &'a Goal,
    pub snapshot: &'a Snapshot,
    pub workers: Vec<Part>,
}

impl Restore<'_> {
    pub fn plan(mut self) -> Result<Procedure, String> {
        self.take_old_images();
        let first = self.first_server()?;
        let change =
            |part| self.change(part, first).map_err(|reason| format!("cannot restore {}: {reason}", part.host));
        let changes: Vec<_> = self.servers.iter().map(change).collect::<Result<_, _>>()?;
        let changed = || self.servers.iter().zip(&changes).map(|(part, change)| (part.host.clone(), change));
        let is_bumped = changes.iter().filter(|change| change.set_aside.is_some()).all(|change| change.is_bumped);
        let api_servers = self.servers.iter().filter_map(|part| {
            let version = self.rollback.as_ref().map(|rollback| rollback.old_api_server(&part.host));
            part.api_server.clone().map(|(address, port)| (part.host.clone(), ApiEndpoint { address, port, version }))
        });
        Ok(Procedure {
            format: Format,
            epoch: 0,
            addresses: Default::default(),
            phases: self.phases(&changes, first),
            members: changed().filter_map(|(host, change)| Some((host, change.member.clone()?))).collect(),
            api_servers: api_servers.collect(),
            revision: is_bumped.then(|| self.summary.revision.saturating_add(self.bump)),
            set_aside: changed().filter_map(|(host, change)| Some((host, change.set_aside.clone()?))).collect(),
            rollback: self.rollback.as_ref().map(|rollback| rollback.goal.clone()),
            id: self.id.clone(),
            request: self.request.clone(),
        })
    }

    fn phases(&self, changes: &[Change], first: Option<&str>) -> Vec<Phase> {
        let phase = |name, parts: &mut dyn Iterator<Item = &Part>, ops: &dyn Fn(&Part) -> Vec<Op>| {
            Phase::new(&self.id, name, parts.map(|part| (&*part.host, ops(part))))
        };
        let changed = || self.servers.iter().zip(changes);
        let start = |part: &Part| part.start(self.patience);
        let is_own_unit = |part: &&Part| part.member().is_some_and(EtcdHost::is_a_unit);
        let joins = |part: &&Part| part.awaits_servers && Some(&*part.host) != first;
        let mut joiners: Vec<_> = self.servers.iter().filter(joins).collect();
        joiners.sort_by_key(|part| part.data.is_none());

        let workers = || self.rollback.iter().flat_map(|rollback| &rollback.workers);
        let undo =
            |part: &Part, restarts| self.rollback.as_ref().map(|it| it.undo(&part.host, restarts)).unwrap_or_default();
        // An undo may boot an older system, which knows nothing of the stop.
        let undo_stopped = |part: &Part| {
            Some(undo(part, false)).filter(|ops| !ops.is_empty()).map(|ops| [part.stop(), ops, part.stop()].concat())
        };
        let undo_worker =
            |part: &Part| if part.awaits_servers { undo_stopped(part).unwrap_or_default() } else { undo(part, true) };
        let reboots = |mut parts: std::slice::Iter<'_, Part>| {
            parts.any(|part| self.rollback.as_ref().is_some_and(|it| it.reboots(&part.host)))
        };
        let mut nodes = self.servers.iter().filter(|part| !is_own_unit(part));

        let phases = [
            Phase::new(&self.id, "stage", changed().map(|(part, change)| (&*part.host, change.stage.clone()))),
            phase("kubelets", &mut workers(), &undo_worker)
                .in_turn(self.rollback.as_ref().is_some_and(|it| reboots(it.workers.iter()))),
            phase(STOP, &mut self.servers.iter(), &Part::stop),
            phase("old-programs", &mut nodes, &|part| undo_stopped(part).unwrap_or_default())
                .in_turn(reboots(self.servers.iter())),
            // Stops once more, in case a person has started something since an interruption.
            Phase::new(
                &self.id,
                "swap",
                changed().map(|(part, change)| (&*part.host, [part.stop(), change.swap.clone()].concat())),
            ),
            phase("start-etcd", &mut self.servers.iter().filter(is_own_unit), &start),
            phase("start", &mut self.servers.iter().filter(|part| !is_own_unit(part) && !joins(part)), &start),
            phase("join", &mut joiners.into_iter(), &start).in_turn(true),
            phase("agents", &mut workers().filter(|part| part.awaits_servers), &start),
        ];
        phases.into_iter().filter(|phase| !phase.steps.is_empty()).collect()
    }

    /// The data must suit the etcd that the old manifests start.
    fn take_old_images(&mut self) {
        let undone = self.rollback.as_ref().and_then(|rollback| rollback.goal.undoes.as_ref());
        for part in &mut self.servers {
            let image = undone.and_then(|undone| undone.hosts.get(&part.host)?.images.get(ETCD_MANIFEST));
            if let (Some(Data::Member(member)), Some(image)) = (&mut part.data, image) {
                **member = member.clone().with_image(image);
            }
        }
    }

    /// The k3s or RKE2 server that is reset. One that is told to join no other would found a new, empty cluster once
    /// its data is gone, so it must be that one.
    fn first_server(&self) -> Result<Option<&str>, String> {
        let embedded: Vec<_> =
            self.servers.iter().filter(|part| matches!(part.data, Some(Data::Embedded(_)))).collect();
        if self.servers.iter().all(|part| part.data.is_none()) {
            return Err("no host is left that holds the datastore".to_owned());
        }
        match embedded.iter().filter(|part| !part.awaits_servers).collect::<Vec<_>>()[..] {
            [] => {
                let is_joined = |part: &Part| {
                    self.servers
                        .iter()
                        .flat_map(|it| &it.joins)
                        .any(|at| *at == part.host || part.addresses.contains(at))
                };
                Ok(embedded
                    .into_iter()
                    .min_by_key(|part| (!self.joins_in_vain(part), !is_joined(part)))
                    .map(|part| &*part.host))
            }
            [founder] => Ok(Some(&founder.host)),
            [one, other, ..] => Err(format!(
                "neither {} nor {} has a `server` to join, so one of them would found a new cluster; give all but one that setting",
                one.host, other.host
            )),
        }
    }

    fn joins_in_vain(&self, part: &Part) -> bool {
        part.joins.as_ref().is_some_and(|at| self.gone.contains(at))
    }
}

impl Rollback<'_> {
    fn undo(&self, host: &str, restarts: bool) -> Vec<Op> {
        let found = || {
            let undone = self.goal.undoes.as_ref()?;
            Some(rollback::undo(
                &rollback::standing(&undone.goal, self.snapshot.host(host)?),
                undone.hosts.get(host)?,
                restarts,
            ))
        };
        found().unwrap_or_default()
    }

    fn reboots(&self, host: &str) -> bool {
        let found = self.goal.undoes.as_ref().zip(self.snapshot.host(host));
        found.is_some_and(|(undone, host)| rollback::standing(&undone.goal, host).iter().any(|it| it.step.reboots()))
    }

    fn old_api_server(&self, host: &str) -> Version {
        let recorded = self.goal.undoes.as_ref().and_then(|undone| undone.hosts.get(host)?.api_server.clone());
        recorded.unwrap_or_else(|| self.goal.target().clone())
    }
}
