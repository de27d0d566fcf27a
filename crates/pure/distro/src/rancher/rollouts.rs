//! A hop is three rollouts, in upstream's order: nodes that run only etcd, servers, agents.

use refit_model::{
    Flavor, Snapshot, Version,
    goal::{Goal, Release},
    node::Node,
    policy::{Policy, Unavailable},
    rollout::{Proof, Rollout},
};

use super::{Rancher, ops::Host};
use crate::{CannotPlan, Distribution, TargetEtcd, hops::worker_takes, targets};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    EtcdOnly,
    Server,
    Agent,
}

impl Role {
    const IN_ORDER: [(Self, &str); 3] =
        [(Self::EtcdOnly, "etcd-nodes"), (Self::Server, "servers"), (Self::Agent, "agents")];

    fn of(node: &Node) -> Self {
        match (node.runs_api_server(), node.runs_etcd()) {
            (true, _) => Self::Server,
            (false, true) => Self::EtcdOnly,
            (false, false) => Self::Agent,
        }
    }
}

pub(super) fn for_goal(
    distribution: &Rancher,
    goal: &Goal,
    snapshot: &Snapshot,
    policy: &Policy,
) -> Result<Vec<Rollout>, CannotPlan> {
    let (mut rollouts, mut from) = (Vec::<Rollout>::new(), &goal.from);
    for (index, release) in goal.hops.iter().enumerate() {
        let etcd = distribution.target_etcd(snapshot, &release.version, Some(release));
        let hop = Hop { distribution, goal, index, from, release, etcd, snapshot, policy };
        for (role, name) in Role::IN_ORDER {
            let rollout = hop.rollout(role, format!("{}/{name}", release.version), rollouts.last())?;
            rollouts.extend(Some(rollout).filter(|rollout| !rollout.targets.is_empty()));
        }
        from = &release.version;
    }
    Ok(rollouts)
}

struct Hop<'a> {
    distribution: &'a Rancher,
    goal: &'a Goal,
    index: usize,
    from: &'a Version,
    release: &'a Release,
    etcd: Option<TargetEtcd>,
    snapshot: &'a Snapshot,
    policy: &'a Policy,
}

impl Hop<'_> {
    fn rollout(&self, role: Role, name: String, previous: Option<&Rollout>) -> Result<Rollout, CannotPlan> {
        let (version, is_server) = (&self.release.version, role != Role::Agent);
        let has_static_pods = self.distribution.flavor() == Flavor::Rke2;
        // Agents take it from their servers.
        let registry = self.snapshot.control_plane().find_map(|node| node.launch.get("system-default-registry"));
        let proof = Proof {
            api_server: is_server.then(|| version.clone()),
            kubelet: Some(version.clone()),
            etcd: self.etcd.as_ref().map(|etcd| match etcd.version() {
                // Its old pod outlives the restart, and a new patch may be the very reason for the hop.
                exact if has_static_pods && etcd.is_exact() => exact.clone(),
                least => Version::new(least.major, least.minor, 0),
            }),
            static_pods: has_static_pods.then(|| version.release()),
            backward: false,
        };
        let (step, nodes) = (self.goal.step_id(&name), self.snapshot.nodes.values().filter(|it| Role::of(it) == role));
        let nodes = nodes.filter(|node| is_server || worker_takes(self.index, &step, node, self.goal, self.snapshot));
        let targets = targets::plan(nodes, &step, version, true, self.snapshot, |node, facts| {
            let (layout, patience) = (self.distribution.layout(node), self.policy.deadlines.proof.unsigned_abs());
            let (is_one_way, reboots_if_required) = (self.is_one_way(node), self.goal.choices.reboot_if_required);
            Host { node, facts, layout, release: self.release, registry, is_one_way, reboots_if_required, patience }
                .upgrade()
        })?;
        Ok(Rollout {
            jobs: None,
            terms: None,
            name,
            after: previous.map(|rollout| rollout.name.clone()).into_iter().collect(),
            targets,
            strict_order: false,
            max_unavailable: if is_server { Unavailable::Count(1) } else { self.policy.max_unavailable },
            backup: is_server.then(|| format!("before-{version}")),
            proof,
        })
    }

    /// A patch release can bring etcd's next minor too, so an etcd that is not known counts as one.
    fn is_one_way(&self, node: &Node) -> bool {
        let running = self.snapshot.etcd.iter().flat_map(|etcd| etcd.answers()).find(|(host, _)| *host == node.name);
        let keeps_etcd_minor = self.etcd.as_ref().filter(|etcd| etcd.is_exact()).zip(running);
        let keeps_etcd_minor =
            keeps_etcd_minor.is_some_and(|(etcd, (_, member))| etcd.version().minors_ahead_of(&member.version) == 0);
        node.runs_api_server() && self.release.version.minors_ahead_of(self.from) > 0
            || node.runs_etcd() && !keeps_etcd_minor
    }
}
