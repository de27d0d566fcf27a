//! The checks before a stock image touches any node: skew, etcd, and whether each host would take the new program.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use refit_diagnose::{
    Context,
    rehearsal::{HostObservations, Observations, Scene, judge},
};
use refit_distro::Distribution;
use refit_engine::{Observer, PARALLEL_HOSTS};
use refit_model::{
    Digest, Snapshot, Version,
    finding::{Family, Waiver},
    goal::Choices,
    host::{HostFacts, Immutable},
    inspection::Content,
    jobs::Jobs,
    ledger::Ledger,
    node::Node,
    rehearsal::{Obstacle, ObstacleKind, Obstruction},
};
use refit_suc::{Board, Entry};
use tokio::time::Instant;

use crate::operator::{Operator, upgrade::blockers_in};

const HOST_UNREACHABLE: &str = "host-unreachable";
/// The other rules are about refit's own steps, or are the scheduler's to watch.
const FAMILIES: [Family; 4] = [Family::VersionSkew, Family::EtcdVersion, Family::EtcdHealth, Family::BackupFailed];
const AGAIN_AFTER: Duration = Duration::from_secs(60);

/// By the Plan's edition.
#[derive(Default)]
pub struct Vetting(BTreeMap<String, Verdict>);

struct Verdict {
    blocker: Option<String>,
    nodes: BTreeSet<String>,
    at: Instant,
}

impl Vetting {
    pub fn recall(&mut self, board: &mut Board) {
        self.0.retain(|edition, _| board.entries.values().any(|entry| entry.edition() == *edition));
        for entry in board.entries.values_mut() {
            entry.blocker = self.0.get(&entry.edition()).and_then(|verdict| verdict.blocker.clone());
        }
    }

    /// Also of Plans that wait for others, but never while a node is in progress: that would look like a fault.
    pub async fn vet(&mut self, operator: &Operator<'_>, board: &mut Board, snapshot: &Snapshot, ledger: &Ledger) {
        for entry in board.entries.values().filter(|entry| ledger.slots.is_empty() && !entry.is_native()) {
            let Some((release, rules)) = entry.stock_release().zip(entry.rules.as_ref().ok()) else { continue };
            let nodes = entry.due(snapshot).into_iter().filter(|node| node.ready && !node.is_windows());
            let nodes = BTreeSet::from_iter(nodes.map(|node| node.name.clone()));
            let stands = |it: &Verdict| {
                if it.blocker.is_some() { it.at.elapsed() < AGAIN_AFTER } else { it.nodes.is_superset(&nodes) }
            };
            if !nodes.is_empty() && !self.0.get(&entry.edition()).is_some_and(stands) {
                let waivers = [&rules.waivers[..], &operator.args.waive].concat();
                let blocker = check(operator, &release, &nodes, snapshot, &waivers).await;
                self.0.insert(entry.edition(), Verdict { blocker, nodes, at: Instant::now() });
            }
        }
        self.recall(board);
    }

    /// Keeps back the nodes that have not been vetted, and any server whose etcd cannot be asked.
    pub fn hold_back(&self, entry: &Entry, jobs: &mut Jobs, snapshot: &Snapshot, unseen: Option<&str>) {
        let is_stock = entry.stock_release().is_some();
        let is_waived = entry.rules.iter().flat_map(|rules| &rules.waivers).any(|it| it.rule == HOST_UNREACHABLE);
        let vetted = self.0.get(&entry.edition()).map(|verdict| &verdict.nodes);
        for (name, own) in jobs.nodes.iter_mut().filter(|(_, own)| own.unready.is_none()) {
            let Some(node) = snapshot.nodes.get(name) else { continue };
            own.unready = match unseen.filter(|_| node.is_control_plane() && (is_stock || !is_waived)) {
                Some(error) => Some(format!("{HOST_UNREACHABLE}: etcd's health cannot be told, since {error}")),
                None if is_stock && !node.is_windows() && vetted.is_none_or(|nodes| !nodes.contains(name)) => {
                    Some(format!("{name} will be checked once no node is in progress"))
                }
                None => None,
            };
        }
    }
}

async fn check(
    operator: &Operator<'_>,
    target: &Version,
    nodes: &BTreeSet<String>,
    snapshot: &Snapshot,
    waivers: &[Waiver],
) -> Option<String> {
    let distribution = match refit_distro::detect(snapshot) {
        Ok(distribution) if distribution.flavor() == target.flavor() => distribution,
        Ok(other) => {
            return Some(format!("its image installs {}, and this cluster runs {}", target.flavor(), other.name()));
        }
        Err(error) => return Some(error.to_string()),
    };
    let mut asked = snapshot.clone();
    asked.nodes.retain(|name, node| node.is_control_plane() || nodes.contains(name));
    Observer::new(distribution).complete(&operator.world(), &mut asked).await;
    let snapshot = &Snapshot { nodes: snapshot.nodes.clone(), ..asked };

    let hosts = nodes.iter().filter_map(|name| Some((snapshot.nodes.get(name)?, snapshot.host(name)?)));
    let hosts = stream::iter(hosts)
        .map(async |(node, facts)| (node.name.clone(), inspect(operator, distribution, node, facts, snapshot).await));
    let hosts = hosts.buffer_unordered(PARALLEL_HOSTS).collect().await;
    let seen = &Observations { now: Timestamp::now(), hosts, ..Observations::default() };
    let mut findings = judge(&Scene { snapshot, distribution, target, seen }, waivers).findings;

    let (choices, policy) = (&Choices::default(), &operator.args.policy.policy());
    let context =
        Context { snapshot, distribution, target, on_the_way: &[], choices, release: None, policy, resuming: None };
    let of_cluster = refit_diagnose::check(&context, waivers).into_iter();
    findings.extend(of_cluster.filter(|it| FAMILIES.contains(&it.family) || it.rule == HOST_UNREACHABLE));
    let failed = seen.hosts.iter().find_map(|(name, host)| {
        Some(format!("{name} could not be checked: {}", host.inspected.as_ref()?.as_ref().err()?))
    });
    blockers_in(&findings).or(failed)
}

/// The stock images copy their program over the running one.
async fn inspect(
    operator: &Operator<'_>,
    distribution: &dyn Distribution,
    node: &Node,
    facts: &HostFacts,
    snapshot: &Snapshot,
) -> HostObservations {
    let asked = distribution.inspection(node, facts, snapshot);
    let programs = facts.services.iter().filter(|service| service.running).map(|service| service.program.path.clone());
    let mut with_programs = asked.clone();
    with_programs.managed = programs.map(|path| (path, Content { digest: Digest::of(&[]), mode: 0 })).collect();
    let mut inspected = operator.live.ssh.inspect(&node.name, &with_programs).await.map_err(|error| error.to_string());

    let programs = inspected.iter_mut().flat_map(|inspected| std::mem::take(&mut inspected.managed));
    let obstacles = programs.filter(|(_, file)| !file.is_writable).map(|(path, _)| {
        let (kind, cause) = match facts.immutable.filter(|_| path.starts_with("/usr/")) {
            Some(Immutable::ReadOnlyUsr) => {
                (ObstacleKind::Obstructed(Obstruction::ReadOnlyMount("/usr".to_owned())), "/usr is mounted read-only")
            }
            Some(_) => (ObstacleKind::Unwritable, "/usr is read-only on this immutable host"),
            None => (ObstacleKind::Unwritable, "it is read-only"),
        };
        let error = format!(
            "would not let the image copy over {path}: {cause}. With refit.dev/native=true, refit uses the host's own way to install"
        );
        Obstacle { kind, error }
    });
    let obstacles = Some(Ok(obstacles.collect()));
    HostObservations { asked, inspected: Some(inspected), obstacles, ..HostObservations::default() }
}
