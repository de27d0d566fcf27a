//! Undoing an upgrade, on any distribution. Each host's journal says what was done there, and holds the old files.

use jiff::Timestamp;
use refit_drain::has_room_elsewhere;
use refit_model::{
    Flavor, Snapshot, Version,
    backup::Record,
    goal::{Before, Goal, Release, Undone},
    host::HostFacts,
    journal::{Entry, StepState},
    node::Node,
    policy::{Policy, Unavailable},
    procedure::{RESTORE, STOP},
    rollout::{Disruption, Proof, Rollout, Target},
    step::{Images, Op, Step},
};
use serde::Serialize;

use crate::{
    CannotPlan, Distribution,
    kubeadm::{API_SERVER_MANIFEST, Config},
};

const BACKUP: &str = "before-rollback";

/// From the gentlest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// The control plane was not changed.
    Workers,
    /// It was, and its data still suits the old programs.
    Programs,
    /// A newer minor of the API server or of etcd may have written.
    Restore,
}

/// The steps of that upgrade on a host, the latest first. Those that are reverted are among them.
fn steps<'a>(upgrade: &str, host: &'a HostFacts) -> Vec<&'a Entry> {
    let is_its = |entry: &&Entry| entry.step.id.strip_prefix(upgrade).is_some_and(|rest| rest.starts_with('/'));
    let mut steps: Vec<_> = host.journal.steps.values().filter(is_its).collect();
    steps.sort_by_key(|entry| std::cmp::Reverse(entry.sequence));
    steps
}

/// Those of them that have left something to undo.
pub fn standing<'a>(upgrade: &str, host: &'a HostFacts) -> Vec<&'a Entry> {
    steps(upgrade, host).into_iter().filter(|entry| entry.state != StepState::Reverted).collect()
}

/// The goal that undoes the record's, or that goes on undoing what it did. Hosts that gave no facts are left out.
pub fn goal(record: &Record, snapshot: &Snapshot, now: Timestamp) -> Goal {
    let upgrade = &record.goal;
    if upgrade.undoes.is_some() {
        let id = if record.completed { Goal::id_at(now) } else { upgrade.id.clone() };
        return Goal { id, ..upgrade.clone() };
    }
    let was_touched = |name: &String| snapshot.host(name).is_some_and(|host| !steps(&upgrade.id, host).is_empty());
    let before = |name: &String| record.hosts.get(name).map(|host| host.before.clone()).unwrap_or_default();
    let hosts =
        snapshot.nodes.keys().filter(|name| was_touched(name)).map(|name| (name.clone(), before(name))).collect();
    let back = vec![Release::without_artifacts(upgrade.from.clone())];
    Goal {
        choices: upgrade.choices.clone(),
        safeguards: upgrade.safeguards.clone(),
        undoes: Some(Undone { goal: upgrade.id.clone(), hosts, staged: upgrade.blobs() }),
        ..Goal::new(upgrade.target().clone(), back, Vec::new(), now)
    }
}

pub fn way(distribution: &dyn Distribution, goal: &Goal, undone: &Undone, snapshot: &Snapshot) -> Way {
    let servers = || snapshot.control_plane().filter_map(|node| Some((node, snapshot.host(&node.name)?)));
    let keeps_etcd_minor = |node: &Node, host: &HostFacts| {
        let Some(old) = undone.hosts.get(&node.name).and_then(|before| before.etcd.as_ref()) else { return true };
        let running = snapshot.etcd.as_ref().and_then(|etcd| etcd.0.get(&node.name)?.as_ref().ok());
        let now = distribution.installed_etcd(host).or_else(|| running.map(|member| member.version.clone()));
        now.is_some_and(|now| now.minors_ahead_of(old) == 0)
    };
    let moves_a_minor = goal.from.minors_ahead_of(goal.target()) != 0;
    // The mark outlasts an undo, so a rollback that was cut short still comes to its restore, also with the old etcd back.
    let may_have_written = |(node, host): (&Node, &HostFacts)| {
        let Some(crossed) = steps(&undone.goal, host).into_iter().find(|entry| entry.forward_only) else {
            return false;
        };
        let is_a_later_stop = |entry: &Entry| {
            entry.sequence > crossed.sequence && entry.step.id.starts_with(RESTORE) && entry.step.id.ends_with(STOP)
        };
        moves_a_minor || !keeps_etcd_minor(node, host) || host.journal.steps.values().any(is_a_later_stop)
    };
    let is_one_silent = snapshot.control_plane().any(|node| snapshot.host(&node.name).is_none());
    if servers().any(may_have_written) || moves_a_minor && is_one_silent {
        Way::Restore
    } else if servers().any(|(_, host)| !standing(&undone.goal, host).is_empty()) {
        Way::Programs
    } else {
        Way::Workers
    }
}

/// Why undoing the upgrade's own steps would not leave the control plane at the old version, if it would not.
pub fn obstacle(goal: &Goal, undone: &Undone, snapshot: &Snapshot) -> Option<String> {
    snapshot.control_plane().find_map(|node| {
        let (name, host) = (&node.name, snapshot.host(&node.name)?);
        let installed = host.manifests.get(API_SERVER_MANIFEST).and_then(|pod| Version::of_image(&pod.image));
        let running = snapshot.api_server_version(name).cloned();
        let version = installed.or(running)?;
        if version.core() > goal.from.core() {
            return Some(format!("{name} is at {version}, so the cluster has moved on since refit took it to {}", goal.from));
        }
        let stays_ahead = version.minors_ahead_of(goal.target()) > 0 && standing(&undone.goal, host).is_empty();
        stays_ahead.then(|| format!("{name} is at {version}, and not by the last upgrade, so it cannot go back; remove it from the cluster, or finish the upgrade"))
    })
}

/// The old images come first, since the kubelet may have collected them.
pub fn undo(steps: &[&Entry], before: &Before, restarts: bool) -> Vec<Op> {
    let images = Some(Vec::from_iter(before.images.values().cloned())).filter(|it| !it.is_empty() && !steps.is_empty());
    let pull = images.map(|images| Op::PullImages { images: Images::Named(images), through: None });
    pull.into_iter().chain(steps.iter().map(|entry| Op::Undo { step: entry.step.id.clone(), restarts })).collect()
}

/// The upgrade's order, turned round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Workers,
    ControlPlaneNodes,
    EtcdNodes,
    StaticPods,
}

/// For the ways that need no restore. They are the same at any point of the rollback, but for targets that are done.
pub fn rollouts(
    distribution: &dyn Distribution,
    goal: &Goal,
    undone: &Undone,
    snapshot: &Snapshot,
    policy: &Policy,
) -> Result<Vec<Rollout>, CannotPlan> {
    let mut work: Vec<(Stage, Rollout)> = Vec::new();
    for (node, before) in undone.hosts.iter().filter_map(|(name, before)| Some((snapshot.nodes.get(name)?, before))) {
        let host = match snapshot.facts_of(&node.name) {
            Err(_) if snapshot.skipped.contains(&node.name) => continue,
            facts => facts.map_err(|reason| CannotPlan { host: node.name.clone(), reason })?,
        };
        let (of_node, of_pods) = steps(&undone.goal, host).into_iter().partition(|entry| entry.step.restarts_a_unit());
        let own_stage = match (node.runs_api_server(), node.is_control_plane()) {
            (true, _) => Stage::ControlPlaneNodes,
            (false, true) => Stage::EtcdNodes,
            (false, false) => Stage::Workers,
        };
        for (stage, steps) in [(own_stage, of_node), (Stage::StaticPods, of_pods)] as [(_, Vec<_>); 2] {
            let (name, proof) = describe(stage, before, distribution.flavor());
            let step = Step { id: goal.step_id(&name), ops: undo(&steps, before, true) };
            let is_due = steps.iter().any(|entry| entry.state != StepState::Reverted);
            if !is_due && !host.journal.steps.contains_key(&step.id) {
                continue;
            }
            let drains = stage != Stage::StaticPods && has_room_elsewhere(node, snapshot);
            let disruption = if drains { Disruption::Drain } else { Disruption::Restart };
            let target = Target { host: node.name.clone(), disruption, step };
            match work.iter_mut().find(|(_, rollout)| rollout.name == name) {
                Some((_, rollout)) => rollout.targets.push(target),
                None => work.push((stage, rollout(name, proof, target, (stage == Stage::Workers).then_some(policy)))),
            }
        }
    }
    work.sort_by(|a, b| (a.0, &a.1.name).cmp(&(b.0, &b.1.name)));
    let mut rollouts: Vec<_> = work.into_iter().map(|(_, rollout)| rollout).collect();
    rollouts.extend(reconfiguration(distribution, goal, undone, snapshot));
    for index in 1..rollouts.len() {
        rollouts[index].after = vec![rollouts[index - 1].name.clone()];
    }
    Ok(rollouts)
}

/// Nodes that go back to different versions get different rollouts, since a rollout has one proof.
fn describe(stage: Stage, before: &Before, flavor: Flavor) -> (String, Proof) {
    let moves_servers = stage == Stage::StaticPods || flavor != Flavor::Kubernetes;
    let kubelet = before.kubelet.clone().filter(|_| stage != Stage::StaticPods);
    let proof = Proof {
        api_server: before.api_server.clone().filter(|_| moves_servers),
        etcd: before.etcd.as_ref().filter(|_| moves_servers).map(Version::core),
        static_pods: kubelet.as_ref().filter(|_| flavor == Flavor::Rke2).map(Version::release),
        kubelet,
        backward: true,
    };
    let version =
        proof.kubelet.as_ref().or(proof.api_server.as_ref()).map(|it| format!("-to-{it}")).unwrap_or_default();
    let etcd = proof.etcd.as_ref().map(|etcd| format!("-with-etcd-{etcd}")).unwrap_or_default();
    let name = match stage {
        Stage::Workers => "workers",
        Stage::ControlPlaneNodes => "control-plane",
        Stage::EtcdNodes => "etcd-nodes",
        Stage::StaticPods => "api-servers",
    };
    (format!("back{version}{etcd}/{name}"), proof)
}

/// Once the upgrade has reached the cluster's own objects.
fn reconfiguration(
    distribution: &dyn Distribution,
    goal: &Goal,
    undone: &Undone,
    snapshot: &Snapshot,
) -> Option<Rollout> {
    let name = format!("back-to-{}/configuration", goal.target());
    let id = goal.step_id(&name);
    let (node, host) = snapshot.control_plane().find_map(|node| {
        undone.hosts.get(&node.name)?;
        Some((node, snapshot.host(&node.name)?))
    })?;
    let recorded = Config::of(snapshot).and_then(|config| config.kubernetes_version());
    let is_due = recorded.is_some_and(|recorded| recorded > *goal.target()) || host.journal.steps.contains_key(&id);
    let ops = Some(distribution.reconfiguration(goal.target(), &goal.choices, host))
        .filter(|ops| is_due && !ops.is_empty())?;
    let target = Target { host: node.name.clone(), disruption: Disruption::Restart, step: Step { id, ops } };
    Some(rollout(name, Proof { backward: true, ..Proof::default() }, target, None))
}

/// Only workers go by a `policy`. The control plane goes one node at a time, after a backup.
fn rollout(name: String, proof: Proof, first: Target, policy: Option<&Policy>) -> Rollout {
    Rollout {
        name,
        after: Vec::new(),
        targets: vec![first],
        strict_order: false,
        max_unavailable: policy.map_or(Unavailable::Count(1), |policy| policy.max_unavailable),
        backup: policy.is_none().then(|| BACKUP.to_owned()),
        proof,
        jobs: None,
        terms: None,
    }
}
