//! A kubeadm hop is three rollouts: every API server, the control plane's kubelets, the workers. Where etcd needs a
//! stop on its way, that comes before them.

use refit_model::{
    Snapshot, Version,
    goal::{Goal, Release},
    policy::{Policy, Unavailable},
    rollout::{Proof, Rollout},
    step::Op,
};

use super::{Config, command::Verb, ops::Host};
use crate::{CannotPlan, targets};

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
    for release in &goal.hops {
        let hop = Hop { goal, release, snapshot };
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

        let nodes = self.snapshot.nodes.values().filter(|node| node.is_control_plane() == control_plane);
        let (step, mut first) = (self.goal.step_id(&name), true);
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

    fn ops(&self, node: &'a str, part: Part<'_>, first: bool, policy: &Policy) -> Result<Vec<Op>, String> {
        let (host, ready_within) = (self.host(node)?, policy.deadlines.proof.unsigned_abs());
        match part {
            Part::EtcdStop(stop) => host.etcd_stop(stop),
            Part::ApiServers => host.api_server(if first { Verb::Apply } else { Verb::Node }),
            Part::ControlPlaneKubelets => host.kubelet(ready_within),
            Part::Workers => host.worker(ready_within),
        }
    }

    pub fn host(&self, name: &'a str) -> Result<Host<'a>, String> {
        let facts = self.snapshot.facts_of(name)?;
        let config = Config::of(self.snapshot).ok_or("kubeadm's ClusterConfiguration is gone")?;
        Ok(Host { name, facts, config, release: self.release, choices: &self.goal.choices })
    }
}
