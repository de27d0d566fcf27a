//! Which node is whose, and what each needs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use refit_machine::{Change, DisruptionPolicy, Membership, Pool, Rendered, pool_of};
use refit_model::{
    Digest, Snapshot,
    ledger::{Failure, FailureKind, Ledger},
    machine::{Audit, Configuration, Item},
    node::Node,
    pace::ZONE_LABEL,
};

use crate::{Board, Entry, names};

/// Between two repairs of one node, and where the second would drain it.
const REST_AFTER_REPAIR: SignedDuration = SignedDuration::from_mins(10);
const REST_AFTER_DRAIN: SignedDuration = SignedDuration::from_hours(24);
const UNHEALTHY_TAINTS: [&str; 2] = ["node.kubernetes.io/disk-pressure", "node.kubernetes.io/network-unavailable"];

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub board: &'a Board,
    pub audits: &'a Audits,
    pub snapshot: &'a Snapshot,
    /// As it is for Plans and pools.
    pub ledger: &'a Ledger,
    /// What keeps all pools waiting, such as an upgrade.
    pub elsewhere: Option<&'a str>,
}

/// By node.
pub type Audits = BTreeMap<String, Audited>;

#[derive(Clone, Debug)]
pub struct Audited {
    era: String,
    at: Timestamp,
    pub audit: Audit,
    /// The drift, for people.
    pub report: String,
}

/// A pool, and its nodes in the order in which they are taken.
pub struct Crew<'a> {
    pub entry: &'a Entry,
    pub pool: &'a Pool,
    pub target: Option<&'a Rendered>,
    pub nodes: Vec<&'a Node>,
}

/// What takes one host to a config.
pub(crate) struct Work<'a> {
    pub to: &'a Rendered,
    /// `None` if it is not known what the host has.
    pub from: Option<Digest>,
    pub change: Change,
    pub repairs: bool,
}

impl Audited {
    pub fn new(node: &Node, audit: Audit, report: String, at: Timestamp) -> Self {
        Self { era: names::era(node), at, audit, report }
    }

    /// Whether refit has left the host alone since.
    pub fn holds_for(&self, node: &Node) -> bool {
        self.era == names::era(node)
    }

    fn asks_for_work(&self) -> bool {
        self.audit.forced || !self.audit.drift.is_empty()
    }
}

impl<'a> Crew<'a> {
    pub fn members(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().copied()
    }

    pub(crate) fn has_control_plane(&self) -> bool {
        self.members().any(Node::is_control_plane)
    }
}

impl Work<'_> {
    pub fn is_nothing(&self) -> bool {
        !self.repairs && self.from == Some(self.to.configuration.fingerprint())
    }
}

/// Whether it is not known what the host has. No change of the config answers that.
pub(crate) fn is_half_way(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Stalled | FailureKind::OutcomeUnknown)
}

/// As the machine-config operator has it: a cordon counts against it.
pub(crate) fn is_healthy(node: &Node) -> bool {
    node.in_service() && !node.taints.iter().any(|taint| UNHEALTHY_TAINTS.contains(&taint.as_str()))
}

impl<'a> Scene<'a> {
    /// The control plane comes last, so that a bad config meets a worker first.
    pub fn crews(&self) -> Vec<Crew<'a>> {
        let (board, mut members) = (self.board, BTreeMap::<&str, Vec<&Node>>::new());
        for node in self.snapshot.nodes.values() {
            if let Membership::Of(pool) = self.membership(node) {
                members.entry(&pool.name).or_default().push(node);
            }
        }
        let crew = |pool: &'a Pool| {
            let (entry, mut nodes) = (board.entries.get(&pool.name)?, members.remove(&*pool.name).unwrap_or_default());
            nodes
                .sort_by_key(|node| (node.labels.get(ZONE_LABEL).is_none(), node.labels.get(ZONE_LABEL), node.created));
            Some(Crew { entry, pool, target: entry.target.as_ref().and_then(|name| board.rendered(name)), nodes })
        };
        let mut crews = Vec::from_iter(board.pools.iter().filter_map(crew));
        crews.sort_by_key(|crew| (crew.has_control_plane(), &crew.pool.name));
        crews
    }

    /// For each node that several custom pools select, and so none has.
    pub fn ambiguities(&self) -> impl Iterator<Item = String> {
        self.snapshot.nodes.values().filter_map(|node| match self.membership(node) {
            Membership::Ambiguous(message) => Some(message),
            Membership::Of(_) | Membership::Unmanaged => None,
        })
    }

    fn membership(&self, node: &Node) -> Membership<'a> {
        pool_of(&node.labels, &node.name, node.is_windows(), &self.board.pools)
    }

    pub(crate) fn audit_of(&self, node: &Node) -> Option<&'a Audited> {
        self.audits.get(&node.name).filter(|audited| audited.holds_for(node))
    }

    /// The config that it holds a slot for.
    pub(crate) fn bound_for(&self, node: &Node) -> Option<&'a str> {
        names::rendered_of(&self.ledger.slots.get(&node.name)?.rollout)
    }

    /// Those of its target, and those that have left one of its nodes half way to an earlier one.
    pub(crate) fn failures(&self, crew: &Crew<'a>) -> impl Iterator<Item = &'a Failure> {
        let has = |host: &String| crew.members().any(|node| node.name == *host);
        self.ledger.failures.iter().filter(move |it| {
            let Some(rendered) = names::rendered_of(&it.rollout) else { return false };
            Some(rendered) == crew.entry.target.as_deref() || is_half_way(it) && it.host.as_ref().is_some_and(has)
        })
    }

    /// The nodes that have yet to begin, with their work.
    pub(crate) fn due(&self, crew: &Crew<'a>) -> Vec<(&'a Node, Work<'a>)> {
        let waiting = crew.nodes.iter().filter(|node| self.bound_for(node).is_none());
        waiting.filter_map(|node| Some((*node, self.needs(crew, node)?))).collect()
    }

    pub(crate) fn needs(&self, crew: &Crew<'a>, node: &Node) -> Option<Work<'a>> {
        let to = crew.target?;
        let is_as_it_should_be =
            node.config.current == to.name && self.audit_of(node).is_none_or(|it| !it.asks_for_work());
        (!is_as_it_should_be).then(|| self.work(node, to, Some(crew.pool))).filter(|work| !work.is_nothing())
    }

    pub(crate) fn work(&self, node: &Node, to: &'a Rendered, pool: Option<&Pool>) -> Work<'a> {
        let (audit, policy, blank) =
            (self.audit_of(node).map(|it| &it.audit), self.policy_of(pool), Default::default());
        // A rendered config goes with its pool, and the host knows best anyway.
        let has = audit.map(|it| &it.configuration).or(match &*node.config.current {
            "" => Some(&blank),
            name => self.board.rendered(name).map(|it| &it.configuration),
        });
        let mut change = Change::on_host(has.unwrap_or(&blank), &to.configuration, &policy);

        let drifted = pool.map(|pool| self.repairs(node, pool)).unwrap_or_default();
        if !drifted.is_empty() {
            change = Change::of_items(&change.items | &drifted, &policy);
        }
        let forced = audit.is_some_and(|it| it.forced);
        if forced || has.is_none() {
            change = Change { reboots: true, drains: true, refreshes: Vec::new(), ..change };
        }
        Work { to, from: has.map(Configuration::fingerprint), change, repairs: forced || !drifted.is_empty() }
    }

    /// What has drifted, if it is to be repaired now. Something else may keep changing it, as each boot does.
    pub(crate) fn repairs(&self, node: &Node, pool: &Pool) -> BTreeSet<Item> {
        let Some(audited) = self.audit_of(node).filter(|_| pool.repairs_drift) else { return BTreeSet::new() };
        let drifted = audited.audit.drift.iter().map(|it| it.item.clone()).collect();
        let change = Change::of_items(drifted, &self.policy_of(Some(pool)));
        let rest = if change.drains { REST_AFTER_DRAIN } else { REST_AFTER_REPAIR };
        let has_rested = node.config.repaired.is_none_or(|last| audited.at.duration_since(last) >= rest);
        if has_rested { change.items } else { BTreeSet::new() }
    }

    fn policy_of(&self, pool: Option<&Pool>) -> DisruptionPolicy {
        pool.map_or_else(|| self.board.policy.clone(), |pool| pool.policy.over(&self.board.policy))
    }

    /// Whether no node of the pool is through with its target yet.
    pub(crate) fn is_untried(&self, crew: &Crew<'a>) -> bool {
        let is_through = |node: &Node| Some(&node.config.current) == crew.entry.target.as_ref();
        !crew.members().any(|node| is_through(node) && self.bound_for(node).is_none())
    }

    /// `None` if that rendered config is gone.
    pub(crate) fn fingerprint_of(&self, rendered: &str) -> Option<Digest> {
        match rendered {
            "" => Some(Configuration::default().fingerprint()),
            name => self.board.rendered(name).map(|it| it.configuration.fingerprint()),
        }
    }

    /// The nodes that have something of a config, or whose host has refused one, and that nothing is being done to.
    pub fn auditable(&self) -> impl Iterator<Item = (&'a Node, bool)> {
        self.crews().into_iter().flat_map(|crew| crew.nodes).filter_map(|node| {
            let has_refused = self.ledger.failures_of(&node.name).any(|it| names::rendered_of(&it.rollout).is_some());
            let is_blank = self.fingerprint_of(&node.config.current) == self.fingerprint_of("");
            let is_idle = node.ready && !self.ledger.slots.contains_key(&node.name);
            (is_idle && (has_refused || !is_blank)).then_some((node, has_refused))
        })
    }
}
