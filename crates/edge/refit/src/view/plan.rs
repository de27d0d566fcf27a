//! The plan that a person approves.

use std::{collections::BTreeSet, path::PathBuf};

use refit_distro::{Datastore, Distribution};
use refit_model::{
    Snapshot, Version,
    backup::ClusterIdentity,
    goal::{Choices, Goal},
    host::STATE_DIR,
    ledger::{Failure, Ledger},
    node::{Arch, Node},
    rollout::{Disruption, Rollout, Target},
    step::{Op, REBOOT_REQUIRED},
    text::{counted, some_of},
};
use refit_plan::is_done;
use serde::Serialize;

pub use super::diff::Diff;
use super::{
    page::{CAUTION, FAINT, Page, Render, STRONG},
    spares::SparePlan,
};

/// A longer list of nodes is cut, for people.
const SHOWN_NODES: usize = 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    #[serde(skip)]
    cluster: ClusterIdentity,
    distribution: &'static str,
    from: Version,
    through: Vec<Version>,
    pub to: Version,
    continues: bool,
    etcd: String,
    /// With a configuration file, the commands below do not show them.
    options: Vec<String>,
    backup_folder: PathBuf,
    /// Work on workers alone needs no backup.
    backs_up: bool,
    nodes: Vec<PlannedNode>,
    rollouts: Vec<PlannedRollout>,
    /// What the first control-plane node would see rewritten.
    pub changes: Vec<Diff>,
    /// Outages that the plan cannot avoid, and what it leaves out.
    pub cautions: Vec<String>,
    pub retries: Vec<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spares: Option<SparePlan>,
}

#[derive(Serialize)]
struct PlannedNode {
    name: String,
    role: &'static str,
    arch: Arch,
    kubelet: Option<Version>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PlannedRollout {
    name: String,
    at_a_time: usize,
    done: usize,
    /// Neighbours that get the same treatment.
    groups: Vec<Group>,
}

#[derive(Serialize)]
struct Group {
    nodes: Vec<String>,
    actions: Vec<String>,
}

impl Plan {
    pub fn new(
        cluster: ClusterIdentity,
        distribution: &dyn Distribution,
        snapshot: &Snapshot,
        ledger: &Ledger,
        goal: &Goal,
        rollouts: &[Rollout],
        backup_folder: PathBuf,
    ) -> Self {
        let continues = ledger.goal == goal.id;
        let nodes = snapshot.nodes.values().map(|node| PlannedNode {
            name: node.name.clone(),
            role: match (node.runs_api_server(), node.runs_etcd()) {
                (true, _) => "control plane",
                (false, true) => "etcd",
                (false, false) => "worker",
            },
            arch: snapshot.host(&node.name).map_or(&node.arch, |host| &host.arch).clone(),
            kubelet: node.kubelet.clone(),
        });
        let undone: Vec<Vec<&Target>> = rollouts
            .iter()
            .map(|rollout| {
                rollout
                    .targets
                    .iter()
                    .filter(|target| {
                        !is_done(rollout, target, snapshot, ledger) && !snapshot.skipped.contains(&target.host)
                    })
                    .collect()
            })
            .collect();
        Self {
            cluster,
            distribution: distribution.name(),
            from: goal.from.clone(),
            through: goal.on_the_way().iter().map(|hop| hop.version.clone()).collect(),
            to: goal.target().clone(),
            continues,
            etcd: etcd(distribution, snapshot, goal),
            options: options(&goal.choices),
            backup_folder,
            backs_up: rollouts
                .iter()
                .zip(&undone)
                .any(|(rollout, undone)| rollout.backup.is_some() && !undone.is_empty()),
            nodes: nodes.collect(),
            rollouts: rollouts
                .iter()
                .zip(&undone)
                .map(|(rollout, undone)| PlannedRollout::new(rollout, undone))
                .collect(),
            cautions: cautions(snapshot, rollouts, &undone),
            changes: Vec::new(),
            retries: Vec::new(),
            spares: None,
        }
    }
}

impl PlannedRollout {
    fn new(rollout: &Rollout, undone: &[&Target]) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for target in undone {
            let drain = (target.disruption == Disruption::Drain).then(|| "drain".to_owned());
            let applied = target.step.ops.iter().filter(|op| !op.is_staged_only() && !matches!(op, Op::Expect { .. }));
            let actions: Vec<_> = drain.into_iter().chain(applied.map(Op::to_string)).collect();
            match groups.iter_mut().find(|group| group.actions == actions) {
                Some(group) => group.nodes.push(target.host.clone()),
                None => groups.push(Group { nodes: vec![target.host.clone()], actions }),
            }
        }
        Self {
            name: rollout.name.clone(),
            at_a_time: rollout.width(),
            done: rollout.targets.len() - undone.len(),
            groups,
        }
    }
}

fn etcd(distribution: &dyn Distribution, snapshot: &Snapshot, goal: &Goal) -> String {
    match distribution.datastore(snapshot) {
        Datastore::Etcd => {}
        Datastore::Sqlite { host, .. } => return format!("none: the cluster is kept in SQLite on {host}"),
        Datastore::External => {
            return "none: the cluster is kept in an external database, which is not backed up".into();
        }
    }
    let view = snapshot.etcd.clone().unwrap_or_default();
    let running: BTreeSet<_> = view.answers().map(|(_, member)| member.version.to_string()).collect();
    let now = format!("{} at {}", counted(view.0.len(), "member"), some_of(&Vec::from_iter(running)));
    let stop = goal.choices.etcd_stop.as_ref().map(|stop| format!(", first {stop}")).unwrap_or_default();
    let last_known = goal.hops.iter().rev().find_map(|hop| distribution.target_etcd(snapshot, &hop.version, Some(hop)));
    match last_known.filter(|_| goal.from < *goal.target()) {
        _ if view.0.keys().all(|name| !snapshot.nodes.contains_key(name)) => {
            format!("{now}, external, and left as it is")
        }
        _ if goal.choices.keep_etcd => format!("{now}, and kept"),
        Some(target) => format!("{now}{stop}, afterwards {target}"),
        None => now,
    }
}

fn options(choices: &Choices) -> Vec<String> {
    let configuration = choices.kubeadm_config.as_ref().map(|_| "the given UpgradeConfiguration".to_owned());
    let patches = choices.kubeadm_patches.as_ref().map(|folder| format!("the patches in {folder}"));
    let skipped = choices.kubeadm_skip_phases.iter().map(|phase| format!("no {phase} phase"));
    configuration.into_iter().chain(patches).chain(skipped).collect()
}

/// Each once, though it takes several hops.
fn hosts<'a>(targets: impl Iterator<Item = &'a Target>) -> Vec<&'a String> {
    let mut seen = BTreeSet::new();
    targets.map(|target| &target.host).filter(|host| seen.insert(*host)).collect()
}

fn cautions(snapshot: &Snapshot, rollouts: &[Rollout], undone: &[Vec<&Target>]) -> Vec<String> {
    let work = || {
        rollouts.iter().zip(undone).flat_map(|(rollout, targets)| targets.iter().map(move |target| (rollout, *target)))
    };
    let mut cautions = Vec::new();
    let count = |runs: fn(&Node) -> bool| snapshot.control_plane().filter(|node| runs(node)).count();
    let members = snapshot.control_plane().filter(|node| snapshot.etcd_on(&node.name).is_some()).count();
    let too_few = match (members, count(Node::runs_api_server)) {
        (members @ (1 | 2), _) => Some(counted(members, "etcd member")),
        (_, 1) => Some(counted(1, "API server")),
        _ => None,
    };
    let reboots = |target: &Target| target.step.reboots();
    if let Some(too_few) = too_few.filter(|_| work().any(|(rollout, _)| rollout.backup.is_some())) {
        let may_reboot = work().any(|(_, target)| reboots(target) || target.step.reboots_if_required());
        let pods = if may_reboot { "" } else { " Running pods go on." };
        cautions.push(format!("With {too_few}, the API is down while the control plane restarts.{pods}"));
    }
    let rebooted = hosts(work().map(|(_, target)| target).filter(|target| reboots(target)));
    if !rebooted.is_empty() {
        cautions.push(format!("Immutable, and so rebooted: {}.", some_of(&rebooted)));
    }
    let on_request = || work().map(|(_, target)| target).filter(|target| target.step.reboots_if_required());
    if on_request().next().is_some() {
        cautions.push(format!("Rebooted if {REBOOT_REQUIRED} exists by then: {}.", some_of(&hosts(on_request()))));
    }
    let undrained = hosts(on_request().filter(|it| it.disruption != Disruption::Drain));
    if !undrained.is_empty() {
        cautions.push(format!("The pods of {} are down during such a reboot.", some_of(&undrained)));
    }
    let in_place =
        work().filter(|(rollout, target)| rollout.proof.kubelet.is_some() && target.disruption != Disruption::Drain);
    let in_place = hosts(in_place.map(|(_, target)| target));
    if !in_place.is_empty() {
        let nodes = some_of(&in_place);
        cautions
            .push(format!("No other node can take the pods of {nodes}: upgraded in place, where they may restart."));
    }
    if !snapshot.skipped.is_empty() {
        cautions.push(format!("Skipped, and counted as done: {}.", some_of(&Vec::from_iter(&snapshot.skipped))));
    }
    cautions
}

impl Render for Plan {
    fn render(&self, page: &mut Page) {
        let ClusterIdentity { name, server, .. } = &self.cluster;
        page.field("Cluster", format!("{name} at {server} ({})", self.distribution));
        let from = if self.from == self.to { "the remaining kubelets".to_owned() } else { self.from.to_string() };
        page.field("Upgrade", format!("{from} to {}{}", self.to, if self.continues { ", continued" } else { "" }));
        if !self.through.is_empty() {
            page.field("Through", Vec::from_iter(self.through.iter().map(Version::to_string)).join(", "));
        }
        page.field("etcd", &self.etcd);
        if !self.options.is_empty() {
            page.field("Options", self.options.join(", "));
        }
        page.field("Backup", self.backup_folder.display());
        page.field(
            "Installs",
            "the ClusterVersion CRD of refit.dev, ConfigMap kube-system/refit-ledger, Lease kube-system/refit;",
        );
        page.field("", format!("on each node, {STATE_DIR} and the service refit-step")).end();

        let rows = self.nodes.iter().take(SHOWN_NODES).map(|node| {
            let kubelet = node.kubelet.as_ref().map_or("unknown".to_owned(), Version::to_string);
            [node.name.clone(), node.role.to_owned(), node.arch.to_string(), kubelet]
        });
        page.table(["NODE", "ROLE", "ARCH", "KUBELET"], rows);
        if self.nodes.len() > SHOWN_NODES {
            page.line(format!("and {} more", self.nodes.len() - SHOWN_NODES));
        }

        let backup = if self.backs_up { ", and a backup is taken" } else { "" };
        page.end().line(format!("Artifacts are staged and verified on every node{backup}. Then:"));
        for (number, rollout) in (1..).zip(&self.rollouts) {
            page.styled(STRONG, format!("{number}. {}", rollout.name));
            match rollout.done {
                _ if rollout.groups.is_empty() => page.line(", done"),
                0 => page.line(format!(", {} at a time", rollout.at_a_time)),
                done => page.line(format!(", {} at a time, {done} done", rollout.at_a_time)),
            };
            for group in &rollout.groups {
                page.text(format!("   {}: ", some_of(&group.nodes))).styled(FAINT, group.actions.join(", ")).end();
            }
        }
        page.end();
        self.spares.iter().for_each(|spares| spares.render(page));
        self.changes.iter().for_each(|diff| diff.render(page));
        for caution in &self.cautions {
            page.styled(CAUTION, "Note:").line(format!(" {caution}"));
        }
        for failure in &self.retries {
            page.styled(CAUTION, "Tried again:").line(format!(" {failure}"));
        }
        if !self.cautions.is_empty() || !self.retries.is_empty() {
            page.end();
        }
    }
}
