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
    pub choices: &'a Choices,
    /// `None` before the artifacts are fetched.
    pub release: Option<&'a Release>,
    pub policy: &'a Policy,
    /// The ledger of the upgrade, if it has begun.
    pub resuming: Option<&'a Ledger>,
}

impl Context<'_> {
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

    fn etcd_versions(&self) -> impl Iterator<Item = &Version> {
        self.snapshot.etcd.iter().flat_map(|etcd| etcd.answers()).map(|(_, member)| &member.version)
    }

    /// `None` if it is not known, or etcd stays as it is.
    fn etcd_to_install(&self) -> Option<TargetEtcd> {
        self.distribution
            .control_plane_version(self.snapshot)
            .filter(|running| running < self.target && !self.choices.keep_etcd)?;
        self.distribution.target_etcd(self.snapshot, self.target, self.release)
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
