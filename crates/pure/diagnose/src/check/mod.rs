//! What would go wrong in an upgrade. Each rule is one file in `rules`, and one line in its table.

pub mod api;
pub mod rehearsal;
mod report;
pub mod request;
mod rules;

use refit_distro::{Distribution, TargetEtcd};
use refit_model::{
    Flavor, Snapshot, Version,
    finding::{Family, Finding, Severity, Waiver},
    goal::{Choices, Release},
    host::HostFacts,
    ledger::Ledger,
    node::Node,
    policy::Policy,
};
use report::Report;
pub use rules::{ETCD_DOWNGRADE, ETCD_UNHEALTHY, RULES};

/// An upgrade that is about to start, or to go on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub distribution: &'a dyn Distribution,
    pub target: &'a Version,
    /// The hops before the target. They have no artifacts until those are fetched.
    pub on_the_way: &'a [Release],
    pub choices: &'a Choices,
    /// `None` before the artifacts are fetched.
    pub release: Option<&'a Release>,
    pub policy: &'a Policy,
    /// The ledger of the upgrade, if it has begun.
    pub resuming: Option<&'a Ledger>,
}

/// What one hop does to etcd.
struct EtcdMove<'a> {
    /// Of Kubernetes, like `hop`.
    from: Version,
    hop: &'a Version,
    oldest: Version,
    newest: Version,
    wanted: TargetEtcd,
}

impl Context<'_> {
    fn hops(&self) -> impl Iterator<Item = (&Version, Option<&Release>)> {
        self.on_the_way.iter().map(|it| (&it.version, Some(it))).chain([(self.target, self.release)])
    }

    /// Where the control plane would leave a minor out, if it would.
    fn skips_from(&self) -> Option<Version> {
        let mut reached = self.distribution.control_plane_version(self.snapshot)?;
        for (hop, _) in self.hops() {
            if hop.minors_ahead_of(&reached) > 1 {
                return Some(reached);
            }
            reached = reached.max(hop.clone());
        }
        None
    }

    /// The nodes that the upgrade has yet to change.
    fn nodes_to_upgrade(&self) -> impl Iterator<Item = &Node> {
        let nodes = self.snapshot.nodes.values().map(AsRef::as_ref);
        nodes.filter(|node: &&Node| {
            !node.is_windows()
                && (node.is_control_plane() || self.is_behind(node) && !self.snapshot.skipped.contains(&node.name))
        })
    }

    /// Those of them whose hosts answered.
    fn hosts_to_upgrade(&self) -> impl Iterator<Item = (&Node, &HostFacts)> {
        self.nodes_to_upgrade().filter_map(|node| Some((node, self.snapshot.host(&node.name)?)))
    }

    /// Of the hops ahead, where their etcd is known and is to be installed.
    fn etcd_moves(&self) -> Vec<EtcdMove<'_>> {
        let Self { snapshot, distribution, .. } = self;
        let members = || snapshot.etcd.iter().flat_map(|etcd| etcd.answers()).map(|(_, it)| it.version.clone());
        let running = distribution.control_plane_version(snapshot).filter(|_| !self.choices.keep_etcd);
        let (Some(mut from), Some(mut oldest), Some(mut newest)) = (running, members().min(), members().max()) else {
            return Vec::new();
        };
        let mut moves = Vec::new();
        for (hop, release) in self.hops() {
            let Some(wanted) = distribution.target_etcd(snapshot, hop, release).filter(|_| from < *hop) else {
                continue;
            };
            let (from, brought) = (std::mem::replace(&mut from, hop.clone()), wanted.version().clone());
            moves.push(EtcdMove { from, hop, oldest: oldest.clone(), newest: newest.clone(), wanted });
            // On kubeadm one upgrade has one stop for etcd, so each hop is judged against what runs now.
            if !self.is_kubeadm() {
                (oldest, newest) = (brought.clone(), brought);
            }
        }
        moves
    }

    fn is_kubeadm(&self) -> bool {
        self.distribution.flavor() == Flavor::Kubernetes
    }

    fn is_behind(&self, node: &Node) -> bool {
        node.kubelet.as_ref() < Some(self.target)
    }
}

pub struct Rule {
    pub name: &'static str,
    pub about: &'static str,
    pub family: Family,
    /// Not where going on is certain damage, or where refit could not go on anyway.
    pub waivable: bool,
    /// The scheduler watches this by itself. So it does not keep an upgrade from going on, which would strand the
    /// nodes in progress, and it is not reported of those nodes at all.
    watched: bool,
    check: fn(&Context<'_>) -> Vec<Report>,
}

/// Runs every rule. The gravest findings come first.
pub fn check(context: &Context<'_>, waivers: &[Waiver]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for rule in RULES {
        for mut report in (rule.check)(context) {
            if let Some(ledger) = context.resuming.filter(|_| rule.watched) {
                if report.subject.namespace.is_empty() && ledger.slots.contains_key(&report.subject.name) {
                    continue;
                }
                report.severity = report.severity.max(Severity::Warning);
            }
            findings.push(report.into_finding(rule.name, rule.family, rule.waivable, waivers));
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    findings
}
