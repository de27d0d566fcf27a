//! The upgrade that the ClusterVersion asks for, that its release brings, or that a Plan hands over.

mod attempt;
mod telling;

use anyhow::Result;
use refit_engine::world::ReadError;
use refit_model::{
    Snapshot, Version,
    control::Control,
    finding::Waiver,
    goal::ClusterVersion,
    ledger::{Failure, Ledger},
    node::Node,
    version::VersionRequest,
};
use refit_release::{Part, VersionObject, Wish};

pub use self::telling::{State, blockers_in, ended_without};
use self::{
    attempt::forget_retry,
    telling::{halted, how_to_retry, publish},
};
use super::Operator;

/// Asks for one more try, and is removed when that begins.
pub const RETRY_ANNOTATION: &str = "refit.dev/retry";
/// The id of the rollback after which a person has said `refit resume`.
pub const RESUMED_ANNOTATION: &str = "refit.dev/resumed";

/// As read at the start of a round.
pub struct Wanted {
    /// Empty if there is none.
    object: VersionObject,
    version: Option<ClusterVersion>,
    next: Next,
    waivers: Vec<Waiver>,
    /// Its release has not come to the nodes' level.
    spares_workers: bool,
    /// What of the ledger a person can change.
    wishes: (Control, Vec<Failure>, usize),
}

enum Next {
    Pursue(VersionRequest),
    Rest(State),
}

impl Wanted {
    pub async fn read(
        operator: &Operator<'_>,
        native: Option<(Version, Vec<Waiver>)>,
        snapshot: &Snapshot,
        ledger: &Ledger,
    ) -> Result<Self, ReadError> {
        let object = operator.versions().read().await?.unwrap_or_default();
        let version = operator.live.load::<ClusterVersion>().await?;
        let (native, of_plan) = native.unzip();
        let waivers = object.waivers().into_iter().chain(of_plan.into_iter().flatten()).collect();
        let is_own = version.as_ref().is_some_and(|version| version.goal.id == ledger.goal);
        let ledger = if is_own { ledger } else { &Ledger::default() };

        let release = object.status.accepted().and_then(|it| Some((it.kubernetes.clone()?, Part::open_at(it.level))));
        let spares_workers = native.is_none() && release.as_ref().is_some_and(|(_, open)| *open != Some(Part::Nodes));
        let of_release = release
            .filter(|_| !object.is_paused())
            .filter(|(target, open)| open.is_some_and(|it| !it.unfinished(target, snapshot, ledger).is_empty()));
        let wish = match (native.or(of_release.map(|(target, _)| target)), object.wish()) {
            (Some(version), _) => Some(Ok(VersionRequest::Exact(version))),
            (None, Wish::Kubernetes(text)) => Some(text.parse()),
            (None, _) => None,
        };
        let is_resumed =
            |it: &ClusterVersion| it.is_over() && object.annotation(RESUMED_ANNOTATION) == Some(&it.goal.id);
        let retries = object.annotation(RETRY_ANNOTATION).is_some() || version.as_ref().is_some_and(is_resumed);
        let is_halfway = |it: &ClusterVersion| {
            !it.is_over()
                && it.goal.is_operators
                && ledger.control != Control::Abort
                && ledger.slots.is_empty()
                && Part::ControlPlane.unfinished(it.goal.target(), snapshot, ledger).is_empty()
        };
        let next = match wish.transpose() {
            Err(error) if version.as_ref().is_none_or(ClusterVersion::is_over) => {
                Next::Rest(State("Blocked", format!("spec.desiredUpdate.version: {error}")))
            }
            _ if spares_workers && version.as_ref().is_some_and(is_halfway) => Next::Rest(State::idle()),
            wish => next(wish.ok().flatten(), version.as_ref(), retries, snapshot, ledger),
        };
        let wishes = (ledger.control, ledger.failures.clone(), ledger.skipped.len());
        Ok(Self { version, next, waivers, spares_workers, wishes, object })
    }

    pub fn is_under_way(&self) -> bool {
        self.version.as_ref().is_some_and(|version| !version.is_over())
    }

    fn asks_for_retry(&self) -> bool {
        self.object.annotation(RETRY_ANNOTATION).is_some()
    }

    pub fn occasion(&self) -> Option<String> {
        let Next::Pursue(request) = &self.next else { return None };
        let goal = self.version.as_ref().map(|version| &version.goal.id);
        // A message may have a figure that is another each time.
        let (control, failures, skipped) = &self.wishes;
        let failures = Vec::from_iter(failures.iter().map(|failure| (failure.kind, &failure.host)));
        Some(format!(
            "{request} {goal:?} {:?} {control:?} {failures:?} {skipped} {} {}",
            self.waivers,
            self.spares_workers,
            self.asks_for_retry()
        ))
    }

    pub fn describe(&self) -> Option<String> {
        match &self.next {
            Next::Pursue(request) => Some(format!("would check the cluster, and upgrade it to {request}")),
            Next::Rest(State(_, message)) => Some(message.clone()).filter(|message| !message.is_empty()),
        }
    }

    /// For a Plan that waits for it.
    pub fn standing(&self) -> Option<String> {
        let told =
            ["Progressing", "Failing"].into_iter().find_map(|name| self.object.status.conditions.that_is(name, true));
        let under_way = self.version.as_ref().filter(|it| !it.is_over());
        told.map(|it| it.message.clone())
            .or(under_way.map(|it| format!("the upgrade to {} is under way", it.goal.target())))
    }

    /// What an attempt has left in the conditions stands until the next.
    pub async fn tell(&self, operator: &Operator<'_>, in_the_way: Option<&str>) -> Result<()> {
        let state = match (&self.next, in_the_way) {
            (Next::Rest(state), _) => state,
            (Next::Pursue(request), Some(node)) => {
                let message = format!("the upgrade to {request} waits for a Plan, which has {node} out of service");
                return publish(operator, &State("Blocked", message)).await;
            }
            (Next::Pursue(_), None) => return Ok(()),
        };
        if self.asks_for_retry() {
            forget_retry(operator).await?;
        }
        publish(operator, state).await
    }
}

fn next(
    wish: Option<VersionRequest>,
    version: Option<&ClusterVersion>,
    retries: bool,
    snapshot: &Snapshot,
    ledger: &Ledger,
) -> Next {
    let rest = |reason, message| Next::Rest(State(reason, message));
    match (version, wish) {
        (Some(version), _) if !version.is_over() => match version.goal.target() {
            target if !version.goal.is_operators => rest(
                "Elsewhere",
                format!("the upgrade or rollback to {target} is left to the command line, which began it"),
            ),
            target if retries || ledger.control == Control::Abort => {
                Next::Pursue(VersionRequest::Exact(target.clone()))
            }
            _ if !ledger.failures.iter().all(Failure::has_changed_nothing) && !is_moving(ledger) => {
                Next::Rest(halted(&ledger.failures))
            }
            target => Next::Pursue(VersionRequest::Exact(target.clone())),
        },
        (_, None) => Next::Rest(State::idle()),
        (_, Some(wish)) if snapshot.kubelet_versions().all(|(_, kubelet)| wish.admits(kubelet)) => {
            Next::Rest(State::idle())
        }
        (Some(version), Some(wish)) if !retries => match &version.goal {
            goal if wish.admits(goal.target()) && version.is_complete() => {
                Next::Rest(after_completion(goal.target(), &wish, snapshot))
            }
            goal if wish.admits(goal.target()) => {
                rest("OnHold", format!("the upgrade to {wish} was aborted; to begin anew, {}", how_to_retry()))
            }
            // Git would ask for it again at once.
            goal if goal.undoes.is_some() && wish.admits(&goal.from) => {
                rest("OnHold", format!("the upgrade to {wish} was rolled back, and waits for `refit resume`"))
            }
            _ => Next::Pursue(wish),
        },
        (_, Some(wish)) => Next::Pursue(wish),
    }
}

/// Names only the nodes that another try would take.
fn after_completion(target: &Version, wish: &VersionRequest, snapshot: &Snapshot) -> State {
    let is_left = |node: &&Node| node.kubelet.as_ref().is_some_and(|kubelet| !wish.admits(kubelet));
    let left = Vec::from_iter(snapshot.nodes_behind(target).filter(is_left).map(|node| &node.name));
    if left.is_empty() { State::idle() } else { State("Idle", ended_without(target, &left)) }
}

fn is_moving(ledger: &Ledger) -> bool {
    ledger.slots.keys().any(|host| !ledger.is_parked(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_no_upgrade_would_take_is_not_named_as_left_out() {
        let (target, mut snapshot) = (Version::new(1, 34, 3), Snapshot::default());
        let mut add = |name: &str, os: &str, patch| {
            let kubelet = Some(Version::new(1, 34, patch));
            let node = Node { name: name.to_owned(), os: os.to_owned(), kubelet, ..Node::default() };
            snapshot.nodes.insert(name.to_owned(), node.into());
            after_completion(&target, &VersionRequest::Exact(target.clone()), &snapshot)
        };

        assert_eq!(add("newer", "linux", 5), State::idle());
        assert_eq!(add("other", "windows", 1), State::idle());
        assert_eq!(add("older", "linux", 1).message(), ended_without(&target, &["older"]));
    }
}
