//! The Plans' statuses, Events and metrics, and what `--observe` says in their place.

use jiff::Timestamp;
use refit_engine::Event;
use refit_model::{
    Snapshot,
    jobs::PLANS,
    ledger::Ledger,
    text::{counted, some_of},
};
use refit_suc::{Entry, Notice, Scene, notices, rollout_of, sort_out, status};
use serde_json::{Value, json};

use super::Steward;
use crate::{operator::upgrade::Wanted, view};

impl Steward<'_> {
    /// Outside a shift. It also marks the nodes that refit's own upgrade has brought to their Plan's release.
    pub async fn publish_beside(&mut self, snapshot: &Snapshot, ledger: &Ledger, wanted: &Wanted) {
        let Steward { operator, board, .. } = &*self;
        for entry in board.entries.values().filter(|entry| entry.is_native() && !wanted.is_under_way()) {
            let arrived = entry
                .due(snapshot)
                .into_iter()
                .filter(|node| node.kubelet.is_some() && node.kubelet == entry.release());
            for (node, maker) in
                arrived.filter_map(|node| Some((node, entry.maker(node, snapshot, &operator.contract)?)))
            {
                let patch = json!({"metadata": {"labels": maker.marks()}});
                if let Err(error) = operator.live.cluster.merge("/api/v1/nodes", &node.name, &patch).await.done() {
                    view::warning(&error);
                }
            }
        }
        let elsewhere = |entry: &Entry| wanted.standing().filter(|_| entry.is_native() || wanted.is_under_way());
        // The old controller's `applying` must outlast this, since it tells which of its Jobs are still to be counted.
        let mut ledger = ledger.clone().for_goal(PLANS);
        sort_out(&self.board, snapshot, &mut ledger, Timestamp::now());
        self.write_statuses(snapshot, &ledger, elsewhere).await;
    }

    pub(super) async fn write_statuses(
        &self,
        snapshot: &Snapshot,
        ledger: &Ledger,
        elsewhere: impl Fn(&Entry) -> Option<String>,
    ) {
        let (operator, scene) = (self.operator, Scene { snapshot, ledger, now: Timestamp::now() });
        let (metrics, plans) = (&operator.metrics, operator.in_namespace("apis/upgrade.cattle.io/v1", "plans"));
        let is_shift = ledger.goal == PLANS && !self.begun.is_empty();
        for event in if is_shift { operator.notices.take_news() } else { Vec::new() } {
            let Event::NodeDone { host, rollout } = event else { continue };
            let Some(entry) = rollout_of(&rollout).and_then(|plan| self.board.entries.get(plan)) else { continue };
            let message = format!("Job completed on Node {host}");
            operator.notices.add(reference(entry), Notice { is_warning: false, reason: "JobComplete", message });
        }

        let statuses = self
            .board
            .entries
            .values()
            .map(|entry| (entry, status(&self.board, entry, scene, elsewhere(entry).as_deref())));
        let statuses: Vec<_> = statuses.collect();
        metrics.plan_nodes.clear();
        metrics.plan_state.clear();
        for (entry, new) in &statuses {
            let labels = |key, value: &str| [("plan", entry.plan.name().to_owned()), (key, value.to_owned())];
            let applying = new.applying.as_ref().map_or(0, Vec::len);
            for (state, count) in
                [("chosen", entry.chosen(snapshot).len()), ("due", entry.due(snapshot).len()), ("applying", applying)]
            {
                metrics.plan_nodes.get_or_create(&labels("state", state)).set(count.try_into().unwrap_or(i64::MAX));
            }
            metrics
                .plan_state
                .get_or_create(&labels("reason", new.condition("Complete").map_or("", |it| &it.reason)))
                .set(1);
        }
        for (entry, new) in statuses.into_iter().filter(|(entry, new)| *new != entry.plan.status) {
            let patch = json!({"metadata": {"resourceVersion": entry.plan.metadata.resource_version}, "status": new});
            // One that has changed meanwhile gets its status in the next round.
            if operator.live.cluster.merge_status(&plans, entry.plan.name(), &patch).await.done().is_ok() {
                notices(&entry.plan.status, &new)
                    .into_iter()
                    .for_each(|notice| operator.notices.add(reference(entry), notice));
            }
        }
        operator.notices.send().await;
    }

    pub fn describe(&mut self, snapshot: &Snapshot, ledger: &Ledger, upgrade: Option<String>) {
        let scene = Scene { snapshot, ledger: &ledger.clone().for_goal(PLANS), now: Timestamp::now() };
        let rollouts = self.board.rollouts(scene);
        let describe = |entry: &Entry| {
            let (Ok(_), Some(latest)) = (&entry.rules, &entry.latest) else {
                return format!(
                    "would do nothing: {}",
                    entry.rules.as_ref().err().or(entry.unresolved.as_ref()).map_or("", |it| it)
                );
            };
            let rollout = rollouts.iter().find(|rollout| Some(&rollout.name) == entry.rollout_name().as_ref());
            let hosts = Vec::from_iter(rollout.iter().flat_map(|it| &it.targets).map(|target| &target.host));
            let work = match &hosts[..] {
                _ if entry.is_native() => "would be left to refit's own upgrade".to_owned(),
                [] => "has nothing to do".to_owned(),
                hosts => format!("would run on {}: {}", counted(hosts.len(), "node"), some_of(hosts)),
            };
            let wait = self.board.wait_of(entry, scene).filter(|_| !hosts.is_empty()).map(|wait| format!("; {wait}"));
            let theirs = entry.plan.status.latest_hash.as_ref().filter(|hash| **hash != latest.hash);
            let theirs = theirs.map(|hash| format!("; its status has another hash, {hash}"));
            format!(
                "at {} with the hash {} {work}{}{}",
                latest.version,
                latest.hash,
                wait.unwrap_or_default(),
                theirs.unwrap_or_default()
            )
        };
        let lines = self.board.entries.iter().map(|(name, entry)| format!("Plan {name} {}", describe(entry)));
        let lines: Vec<_> = lines.chain(upgrade.map(|it| format!("ClusterVersion: {it}"))).collect();
        lines.iter().filter(|line| !self.described.contains(line)).for_each(|line| view::note(line));
        self.described = lines;
    }
}

fn reference(entry: &Entry) -> Value {
    let it = &entry.plan.metadata;
    json!({"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan", "namespace": it.namespace, "name": it.name, "uid": it.uid})
}
