//! The Plans of one namespace: read afresh for each decision, since a stale Job could run a node twice.

mod causes;
mod channels;
mod pulls;
mod reading;
mod telling;
mod vetting;

use std::collections::BTreeSet;

use jiff::Timestamp;
use refit_engine::world::{ReadError, Refusal, Write};
use refit_model::{
    Snapshot, Version,
    finding::Waiver,
    jobs::PLANS,
    ledger::{FailureKind, Ledger, Phase},
    rollout::Rollout,
};
use refit_plan::JobOrder;
use refit_suc::{Board, Scene, sort_out};
use serde_json::json;

use self::{causes::Causes, channels::Channels, pulls::Pulls, vetting::Vetting};
use super::Operator;

pub struct Steward<'a> {
    operator: &'a Operator<'a>,
    board: Board,
    /// As of the last decision.
    snapshot: Snapshot,
    /// The rollouts that have had a node in progress during this shift.
    begun: BTreeSet<String>,
    channels: Channels,
    vetting: Vetting,
    pulls: Pulls,
    causes: Causes,
    /// What `--observe` has last said.
    described: Vec<String>,
}

impl<'a> Steward<'a> {
    pub fn new(operator: &'a Operator<'a>) -> Self {
        Self {
            operator,
            board: Board::default(),
            snapshot: Snapshot::default(),
            begun: BTreeSet::new(),
            channels: Channels::default(),
            vetting: Vetting::default(),
            pulls: Pulls::default(),
            causes: Causes::default(),
            described: Vec::new(),
        }
    }

    pub fn native_wish(&self, snapshot: &Snapshot, ledger: &Ledger) -> Option<(Version, Vec<Waiver>)> {
        self.board.native_wish(Scene { snapshot, ledger, now: Timestamp::now() })
    }

    /// `None` if a shift would have nothing to do. Otherwise what its outcome depends on.
    pub fn work(&self, snapshot: &Snapshot, ledger: &Ledger) -> Option<String> {
        let (ledger, now) = (&ledger.clone().for_goal(PLANS), Timestamp::now());
        let (mut sorted, scene) = (ledger.clone(), Scene { snapshot, ledger, now });
        let is_untidy = !sort_out(&self.board, snapshot, &mut sorted, now).is_empty() || sorted != *ledger;
        let may_start = self.board.entries.values().filter(|entry| {
            let failures = || ledger.failures.iter().filter(|it| Some(&it.rollout) == entry.rollout_name().as_ref());
            let is_halted = failures().any(|it| it.halts() && it.kind != FailureKind::Backup);
            let is_left = |name: &String| failures().all(|it| it.host.as_ref() != Some(name));
            !entry.is_native()
                && !is_halted
                && entry.due(snapshot).iter().any(|node| is_left(&node.name))
                && self.board.wait_of(entry, scene).is_none()
        });
        let may_start = Vec::from_iter(may_start.map(|entry| (entry.edition(), entry.due(snapshot).len())));
        let out = Vec::from_iter(snapshot.nodes.values().filter(|it| !it.in_service()).map(|it| (&it.name, it.ready)));
        (is_untidy || !may_start.is_empty() || !ledger.slots.is_empty() || self.pulls.has_pods())
            .then(|| format!("{is_untidy} {may_start:?} {out:?} {:?}", ledger.slots.keys()))
    }

    pub fn end_shift(&mut self) {
        self.begun.clear();
    }

    fn jobs(&self) -> String {
        self.operator.in_namespace("apis/batch/v1", "jobs")
    }

    async fn heartbeat_of(&self, node: &str) -> Result<Option<String>, ReadError> {
        let lease =
            self.operator.live.cluster.get("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", node);
        Ok(lease.await?.and_then(|lease| Some(lease["spec"]["renewTime"].as_str()?.to_owned())))
    }

    pub async fn rollouts(
        &mut self,
        snapshot: &Snapshot,
        unseen: Option<&str>,
        ledger: &mut Ledger,
    ) -> Result<Vec<Rollout>, ReadError> {
        let operator = self.operator;
        self.begun.extend(ledger.slots.values().map(|slot| slot.rollout.clone()));
        self.read().await?;
        self.snapshot = snapshot.clone();
        for job in sort_out(&self.board, snapshot, ledger, Timestamp::now()) {
            let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": job.uid}});
            // Until it is gone it keeps its node from starting, and the Plan says so.
            let _ = operator.live.cluster.delete(&self.jobs(), &job.name, &options).await;
        }
        self.causes.add_to(operator, &mut self.board, ledger).await;
        self.vetting.vet(operator, &mut self.board, snapshot, ledger).await;

        let mut rollouts = self.board.rollouts(Scene { snapshot, ledger, now: Timestamp::now() });
        for rollout in &mut rollouts {
            let Some((entry, jobs)) = self.board.entry_of(&rollout.name).zip(rollout.jobs.as_mut()) else { continue };
            self.vetting.hold_back(entry, jobs, snapshot, unseen);
        }
        for (host, slot) in ledger.slots.iter().filter(|(_, slot)| slot.phase == Phase::Proving) {
            let jobs = rollouts.iter_mut().find(|it| it.name == slot.rollout).and_then(|it| it.jobs.as_mut());
            if let Some(own) = jobs.and_then(|jobs| jobs.nodes.get_mut(host)) {
                own.heartbeat = self.heartbeat_of(host).await?;
            }
        }
        self.pulls.pull_ahead(operator, &self.board, &mut rollouts, snapshot, ledger).await?;
        Ok(rollouts)
    }

    pub async fn carry_out(&self, JobOrder { rollout, node, part }: &JobOrder) -> Write {
        let cluster = &self.operator.live.cluster;
        let maker = self.board.entry_of(rollout).and_then(|it| it.maker(node, &self.snapshot, &self.operator.contract));
        let Some(part) = *part else {
            // A Job that has outlived its Plan's version still counts for that.
            let marks =
                maker.map(|it| it.marks()).or_else(|| Some([self.board.job_of(rollout, &node.name)?.mark()].into()));
            return cluster
                .merge("/api/v1/nodes", &node.name, &json!({"metadata": {"labels": marks.unwrap_or_default()}}))
                .await;
        };
        match maker.and_then(|maker| maker.job(part)) {
            Some(job) => cluster.create(&self.jobs(), &job).await,
            None => Write::Refused(Refusal::Conflict),
        }
    }

    /// Returns whether it is making a node ready.
    pub async fn publish(&mut self, snapshot: &Snapshot, ledger: &Ledger) -> bool {
        self.write_statuses(snapshot, ledger, |_| None).await;
        self.pulls.is_pulling()
    }
}
