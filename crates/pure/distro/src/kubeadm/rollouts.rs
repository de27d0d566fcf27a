//! A kubeadm hop is three rollouts: every API server, the control plane's kubelets, the workers. Where etcd needs a
//! stop on its way, that comes before all hops: kubeadm leaves an etcd alone that is newer than its own.

use refit_model::{
    Snapshot, Version,
    goal::{Goal, Release},
    policy::{Policy, Unavailable},
    rollout::{Proof, Rollout},
    step::Op,
};

use super::{Config, command::Verb, ops::Host};
use crate::{CannotPlan, hops::worker_takes, targets};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part<'a> {
    EtcdStop(&'a Version),
    ApiServers,
    ControlPlaneKubelets,
    Workers,
}

pub(super) fn for_goal(goal: &Goal, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan> {
    let mut rollouts: Vec<Rollout> = Vec::new();
    let mut etcd_stop = goal.choices.etcd_stop.as_ref().map(Part::EtcdStop);
    for (index, release) in goal.hops.iter().enumerate() {
        let hop = Hop { goal, earlier: &goal.hops[..index], release, snapshot };
        let api_servers = (release.version > goal.from).then_some(Part::ApiServers);
        for part in etcd_stop.take().into_iter().chain(api_servers).chain([Part::ControlPlaneKubelets, Part::Workers]) {
            let rollout = hop.rollout(part, rollouts.last(), policy)?;
            if !rollout.targets.is_empty() {
                rollouts.push(rollout);
            }
        }
    }
    Ok(rollouts)
}

pub(super) struct Hop<'a> {
    pub goal: &'a Goal,
    pub earlier: &'a [Release],
    pub release: &'a Release,
    pub snapshot: &'a Snapshot,
}

impl<'a> Hop<'a> {
    fn rollout(&self, part: Part<'_>, previous: Option<&Rollout>, policy: &Policy) -> Result<Rollout, CannotPlan> {
        let version = &self.release.version;
        let kubelet = || Proof { kubelet: Some(version.clone()), ..Proof::default() };
        let (name, proof) = match part {
            Part::EtcdStop(stop) => (format!("etcd-{stop}"), Proof::default()),
            Part::ApiServers => {
                ("api-servers".to_owned(), Proof { api_server: Some(version.clone()), ..Proof::default() })
            }
            Part::ControlPlaneKubelets => ("control-plane-kubelets".to_owned(), kubelet()),
            Part::Workers => ("workers".to_owned(), kubelet()),
        };
        let (name, control_plane) = (format!("{version}/{name}"), part != Part::Workers);

        let (step, mut first) = (self.goal.step_id(&name), true);
        let nodes = self.snapshot.nodes.values().filter(|node| node.is_control_plane() == control_plane);
        let nodes = nodes.filter(|node| match part {
            Part::Workers => worker_takes(self.earlier.len(), &step, node, self.goal, self.snapshot),
            _ => !self.has_joined_later(&node.name, &step),
        });
        let targets = targets::plan(nodes, &step, version, proof.kubelet.is_some(), self.snapshot, |node, _| {
            self.ops(&node.name, part, std::mem::take(&mut first), policy)
        })?;

        Ok(Rollout {
            jobs: None,
            terms: None,
            name,
            after: previous.map(|rollout| rollout.name.clone()).into_iter().collect(),
            targets,
            // The first API server's `upgrade apply` tells the others' `upgrade node` what to do.
            strict_order: part == Part::ApiServers,
            max_unavailable: if control_plane { Unavailable::Count(1) } else { policy.max_unavailable },
            backup: control_plane.then(|| format!("before-{version}")),
            proof,
        })
    }

    /// Whether the control-plane node has come during a later hop of this goal.
    fn has_joined_later(&self, host: &str, step: &str) -> bool {
        let is_ahead = |(name, running): (&str, &Version)| {
            name == host && running.minors_ahead_of(&self.release.version) > 0 && running <= self.goal.target()
        };
        self.snapshot.api_server_versions().any(is_ahead)
            && self.snapshot.host(host).is_some_and(|facts| !facts.journal.steps.contains_key(step))
    }

    fn ops(&self, node: &'a str, part: Part<'_>, first: bool, policy: &Policy) -> Result<Vec<Op>, String> {
        let (host, ready_within) = (self.host(node)?, policy.deadlines.proof.unsigned_abs());
        match part {
            Part::EtcdStop(stop) => host.etcd_stop(stop),
            Part::ApiServers => host.api_server(if first { Verb::Apply } else { Verb::Node }),
            Part::ControlPlaneKubelets => host.kubelet(ready_within),
            Part::Workers => host.worker(self.earlier, ready_within),
        }
    }

    pub fn host(&self, name: &'a str) -> Result<Host<'a>, String> {
        let facts = self.snapshot.facts_of(name)?;
        let config = Config::of(self.snapshot).ok_or("kubeadm's ClusterConfiguration is gone")?;
        Ok(Host { name, facts, config, release: self.release, choices: &self.goal.choices })
    }
}
