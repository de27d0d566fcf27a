//! What the ledger and the nodes have yet to learn, and what the hosts may forget.

use jiff::Timestamp;
use refit_model::{
    Digest,
    journal::{Journal, StepState},
    ledger::{Failure, FailureKind, Ledger, Phase, Slot},
    node::{ConfigMarks, Node},
    step::Op,
};

use crate::{
    Crew, Scene, names,
    scene::{is_half_way, is_healthy},
};

/// The ledger with the nodes turned round that have to go back, and without the failures that no longer count.
pub fn sort_out(scene: Scene<'_>, now: Timestamp) -> Ledger {
    let (crews, mut ledger) = (scene.crews(), scene.ledger.clone());
    turn_round(&mut ledger, now);
    ledger.failures.extend(crews.iter().flat_map(|crew| lost_tries(scene, crew)));

    let still_counts = |failure: &Failure| {
        let Some(rendered) = names::rendered_of(&failure.rollout) else { return true };
        if is_half_way(failure) && failure.host.as_ref().is_some_and(|host| scene.ledger.slots.contains_key(host)) {
            return true;
        }
        let Some(crew) = crews.iter().find(|crew| crew.entry.target.as_deref() == Some(rendered)) else { return false };
        let Some(host) = &failure.host else { return true };
        match crew.members().find(|node| node.name == *host) {
            // The config is no better for that.
            None => failure.halts() && !failure.has_changed_nothing(),
            Some(_) if failure.kind != FailureKind::Staging => true,
            Some(node) => !crew.pool.paused && is_healthy(node) && scene.needs(crew, node).is_some(),
        }
    };
    // A pool that cannot be read has not given up its target.
    let lapsed = ledger.failures.extract_if(.., |failure| scene.board.doubt.is_none() && !still_counts(failure));
    for host in lapsed.filter(Failure::parks).filter_map(|failure| failure.host) {
        ledger.slots.entry(host).and_modify(|slot| (slot.phase, slot.since) = (Phase::PuttingBack, now));
    }
    ledger
}

fn turn_round(ledger: &mut Ledger, now: Timestamp) {
    let unproven = |it: &&mut Failure| it.kind == FailureKind::Unproven && !names::goes_back(&it.rollout);
    for failure in ledger.failures.iter_mut().filter(unproven) {
        let slot = failure.host.as_ref().and_then(|host| ledger.slots.get_mut(host));
        let Some((slot, rendered)) = slot.zip(names::rendered_of(&failure.rollout)) else { continue };
        let rollout = names::rollout_back(rendered);
        *slot = Slot { rollout, phase: Phase::Applying, since: now, attempt: 1, ..slot.clone() };
        failure.kind = FailureKind::Reverted;
    }
}

/// A node that does not come back may be replaced before its deadline. The next must not follow it then.
fn lost_tries(scene: Scene<'_>, crew: &Crew<'_>) -> Vec<Failure> {
    let is_lost = |(host, slot): &(&String, &Slot)| {
        matches!(slot.phase, Phase::Applying | Phase::Proving)
            && !scene.snapshot.nodes.contains_key(*host)
            && crew.entry.target.as_ref().is_some_and(|target| slot.rollout == names::rollout(target))
            && scene.ledger.failures_of(host).next().is_none()
            && scene.is_untried(crew)
    };
    let failure = |(host, slot): (&String, &Slot)| Failure {
        kind: FailureKind::OutcomeUnknown,
        rollout: slot.rollout.clone(),
        host: Some(host.clone()),
        message: "its Node was deleted during the first try".to_owned(),
    };
    scene.ledger.slots.iter().filter(is_lost).map(failure).collect()
}

impl<'a> Scene<'a> {
    /// The nodes whose hosts have another config than they say, each with the marks that put that right.
    pub fn arrivals(&self, now: Timestamp) -> impl Iterator<Item = (&'a Node, ConfigMarks)> {
        self.snapshot.nodes.values().filter_map(move |node| {
            let phase = self.ledger.slots.get(&node.name).map(|slot| slot.phase);
            let (current, has_repaired) = match phase {
                None => self.committed(node).or_else(|| Some((self.found_by_audit(node)?, false)))?,
                Some(Phase::Returning) => self.committed(node)?,
                Some(_) => return None,
            };
            let (current, serial) = (current.to_owned(), node.config.serial.wrapping_add(1));
            let repaired = has_repaired.then_some(now).or(node.config.repaired);
            Some((&**node, ConfigMarks { current, serial, repaired, ..node.config.clone() }))
        })
    }

    /// With whether its step has repaired drift.
    fn committed(&self, node: &Node) -> Option<(&'a str, bool)> {
        let (steps, era) = (self.snapshot.host(&node.name)?.journal.steps.values(), names::era(node));
        let committed = steps.filter(|entry| entry.state == StepState::Committed && entry.step.id.starts_with(&era));
        match committed.max_by_key(|entry| entry.sequence)?.step.ops.first()? {
            Op::Configure { to, repairs, .. } => Some((&to.name, *repairs)),
            _ => None,
        }
    }

    /// As after a restore of etcd, or for a Node that was made anew.
    fn found_by_audit(&self, node: &Node) -> Option<&'a str> {
        let found = &self.audit_of(node)?.audit.configuration;
        let is_the_same = self.fingerprint_of(&node.config.current) == Some(found.fingerprint());
        (!is_the_same && found.name != node.config.current).then_some(&found.name)
    }
}

/// The pools' steps that the node has left behind, and their blobs, which may be secret.
pub fn spent_steps(node: &Node, journal: &Journal) -> (Vec<Digest>, Vec<String>) {
    let era = names::era(node);
    let spent = journal.steps.iter().filter(|(id, _)| names::is_step(id) && !id.starts_with(&era));
    (spent.clone().flat_map(|(_, entry)| entry.step.blobs()).collect(), spent.map(|(id, _)| id.clone()).collect())
}
