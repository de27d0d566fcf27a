//! What the engine relies on from a [`Cluster`], held against every implementation.

#[path = "contract/real.rs"]
mod real;
#[path = "contract/simulated.rs"]
mod simulated;
mod support;

use std::fmt::Debug;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use refit_engine::world::{Cluster, Refusal, Stored, Versioned, Write};
use refit_model::{
    ledger::{Lease, Ledger},
    node::{Node, Revision},
    pod::{ObjectName, Pod, PodPhase},
};

use crate::support::upgrade_to;

/// A cluster with one node for the test, in which nothing else happens: no pod starts or stops unless told to.
trait Fixture: Sized {
    /// `name` is unique to the test.
    async fn new(name: &str) -> Result<Self>;

    /// Lets time pass until the test has ended.
    async fn run(&self, case: impl Future<Output = Result<()>>) -> Result<()>;

    fn cluster(&self) -> &impl Cluster;

    fn node(&self) -> &str;

    /// On the test's node, and selected by all of the test's budgets.
    async fn add_pod(&self, name: &str, phase: PodPhase, ready: bool) -> Result<()>;

    async fn remove_pod(&self, pod: &ObjectName) -> Result<()>;

    /// Returns once the budget's status counts the pods added so far.
    async fn add_budget(&self, name: &str, min_available: u32, always_evicts_unhealthy: bool) -> Result<()>;
}

macro_rules! contract {
    ($($case:ident),* $(,)?) => {
        contract!(@against api_server, crate::real::Real, $($case),*);
        contract!(@against simulator, crate::simulated::Simulated, $($case),*);
    };
    (@against $module:ident, $fixture:ty, $($case:ident),*) => {
        mod $module {
            use crate::Fixture;

            $(#[tokio::test]
            async fn $case() -> anyhow::Result<()> {
                let name = refit_model::Digest::of(stringify!($case).as_bytes()).short();
                let fixture = <$fixture>::new(&name).await?;
                fixture.run(crate::$case(&fixture)).await
            })*
        }
    };
}

contract! {
    the_lease_changes_only_at_its_revision,
    the_ledger_changes_only_at_its_revision,
    the_cluster_version_changes_only_at_its_revision,
    cordon_and_claim_come_and_go_together,
    a_stale_node_is_neither_cordoned_nor_uncordoned,
    a_node_is_shunned_at_its_revision_and_keeps_its_other_taints,
    a_node_in_focus_shows_its_pods_at_once,
    an_eviction_spends_the_budget_and_the_next_must_wait,
    a_terminating_pod_needs_no_budget,
    two_budgets_deny_an_eviction,
    an_unready_pod_may_go_while_its_budget_is_met,
    an_unready_pod_stays_while_its_budget_is_not_met,
    an_unready_pod_may_always_go_if_its_budget_says_so,
    pending_and_finished_pods_need_no_budget,
    evicting_a_pod_that_is_gone_is_done,
    evicting_a_replaced_pod_is_done_and_spares_its_successor,
}

const DONE: Write = Write::Done(());

fn conflict<T>() -> Write<T> {
    Write::Refused(Refusal::Conflict)
}

fn revision_of(write: Write<Revision>) -> Result<Revision> {
    match write {
        Write::Done(revision) => Ok(revision),
        other => bail!("the save ended as {other:?}"),
    }
}

async fn compare_and_swap<T: Debug + PartialEq + Clone>(store: &impl Stored<T>, first: T, second: T) -> Result<()> {
    assert_eq!(store.load().await?, None);
    assert_eq!(store.save(&first, Some(&Revision("1".into()))).await, conflict());

    let created = revision_of(store.save(&first, None).await)?;
    assert_eq!(store.save(&second, None).await, conflict());
    assert_eq!(store.load().await?, Some(Versioned { value: first.clone(), revision: created.clone() }));

    let replaced = revision_of(store.save(&second, Some(&created)).await)?;
    assert_eq!(store.save(&first, Some(&created)).await, conflict());
    assert_eq!(store.load().await?, Some(Versioned { value: second, revision: replaced }));
    Ok(())
}

async fn a_node_is_shunned_at_its_revision_and_keeps_its_other_taints(fixture: &impl Fixture) -> Result<()> {
    let (cluster, name) = (fixture.cluster(), fixture.node().to_owned());
    let read = async || cluster.observe(std::slice::from_ref(&name)).await?.nodes.remove(&name).context("no node");
    for shunned in [true, false] {
        let before = read().await?;
        assert_eq!(cluster.shun(&before, shunned).await, DONE);
        assert_eq!(cluster.shun(&before, !shunned).await, conflict());
        let after = read().await?;
        assert_eq!((after.is_shunned, &after.taints), (shunned, &before.taints));
    }
    Ok(())
}

async fn the_lease_changes_only_at_its_revision(fixture: &impl Fixture) -> Result<()> {
    let renewed = Timestamp::constant(1_800_000_000, 123_456_000);
    let held = Lease { holder: Some("laptop".into()), renewed, duration_seconds: 30 };
    compare_and_swap(fixture.cluster(), held.clone(), Lease { holder: None, ..held }).await
}

async fn the_ledger_changes_only_at_its_revision(fixture: &impl Fixture) -> Result<()> {
    compare_and_swap(fixture.cluster(), Ledger::default(), Ledger { serial: 1, ..Ledger::default() }).await
}

async fn the_cluster_version_changes_only_at_its_revision(fixture: &impl Fixture) -> Result<()> {
    assert_eq!([fixture.cluster().install().await, fixture.cluster().install().await], [DONE; 2]);
    let mut completed = upgrade_to(35);
    completed.end(refit_model::goal::HistoryState::Completed, Timestamp::constant(1_800_000_600, 0));
    compare_and_swap(fixture.cluster(), upgrade_to(34), completed).await
}

async fn node(fixture: &impl Fixture) -> Result<Node> {
    let snapshot = fixture.cluster().observe(&[fixture.node().into()]).await?;
    snapshot.nodes.get(fixture.node()).map(|node| Node::clone(node)).context("the node is not seen")
}

async fn pods(fixture: &impl Fixture) -> Result<Vec<Pod>> {
    Ok(fixture.cluster().observe(&[fixture.node().into()]).await?.pods_on(fixture.node()).cloned().collect())
}

async fn healthy_pods(fixture: &impl Fixture) -> Result<u32> {
    Ok(pods(fixture).await?.iter().filter(|pod| pod.is_available()).count().try_into()?)
}

async fn add_pod(fixture: &impl Fixture, name: &str, phase: PodPhase, ready: bool) -> Result<Pod> {
    fixture.add_pod(name, phase, ready).await?;
    pods(fixture).await?.into_iter().find(|pod| *pod.name.name == *name).context("the new pod is not seen")
}

async fn add_ready_pod(fixture: &impl Fixture, name: &str) -> Result<Pod> {
    add_pod(fixture, name, PodPhase::Running, true).await
}

/// Whether the pod is there, and not on its way out.
async fn stays(fixture: &impl Fixture, pod: &Pod) -> Result<bool> {
    Ok(pods(fixture).await?.iter().any(|seen| seen.uid == pod.uid && !seen.terminating))
}

async fn assert_evicted(fixture: &impl Fixture, pod: &Pod) -> Result<()> {
    assert_eq!(fixture.cluster().evict(pod).await, DONE);
    assert!(!stays(fixture, pod).await?);
    Ok(())
}

async fn assert_held(fixture: &impl Fixture, pod: &Pod) -> Result<()> {
    let outcome = fixture.cluster().evict(pod).await;
    assert!(matches!(outcome, Write::Refused(Refusal::NotNow(_))), "{outcome:?}");
    assert!(stays(fixture, pod).await?);
    Ok(())
}

async fn cordon_and_claim_come_and_go_together(fixture: &impl Fixture) -> Result<()> {
    assert_eq!(fixture.cluster().cordon(&node(fixture).await?, "workers").await, DONE);
    let cordoned = node(fixture).await?;
    assert_eq!((cordoned.unschedulable, cordoned.claim.as_deref()), (true, Some("workers")));

    assert_eq!(fixture.cluster().uncordon(&cordoned).await, DONE);
    let returned = node(fixture).await?;
    assert_eq!((returned.unschedulable, returned.claim), (false, None));
    Ok(())
}

async fn a_stale_node_is_neither_cordoned_nor_uncordoned(fixture: &impl Fixture) -> Result<()> {
    let stale = node(fixture).await?;
    assert_eq!(fixture.cluster().cordon(&stale, "first").await, DONE);
    assert_eq!(fixture.cluster().cordon(&stale, "second").await, conflict());
    assert_eq!(fixture.cluster().uncordon(&stale).await, conflict());
    assert_eq!(fixture.cluster().cordon(&Node { name: "gone".into(), ..stale }, "second").await, conflict());
    assert_eq!(node(fixture).await?.claim.as_deref(), Some("first"));
    Ok(())
}

async fn a_node_in_focus_shows_its_pods_at_once(fixture: &impl Fixture) -> Result<()> {
    assert_eq!(pods(fixture).await?, []);
    let pod = add_ready_pod(fixture, "a").await?;
    assert!(pod.is_available());
    fixture.remove_pod(&pod.name).await?;
    assert_eq!(pods(fixture).await?, []);
    Ok(())
}

async fn an_eviction_spends_the_budget_and_the_next_must_wait(fixture: &impl Fixture) -> Result<()> {
    let (first, second) = (add_ready_pod(fixture, "a").await?, add_ready_pod(fixture, "b").await?);
    fixture.add_budget("keep-one", 1, false).await?;
    assert_evicted(fixture, &first).await?;
    assert_held(fixture, &second).await
}

async fn a_terminating_pod_needs_no_budget(fixture: &impl Fixture) -> Result<()> {
    let pod = add_ready_pod(fixture, "a").await?;
    assert_evicted(fixture, &pod).await?;
    fixture.add_budget("keep-one", 1, false).await?;
    assert_evicted(fixture, &pod).await
}

async fn two_budgets_deny_an_eviction(fixture: &impl Fixture) -> Result<()> {
    let pod = add_ready_pod(fixture, "a").await?;
    fixture.add_budget("one", 0, false).await?;
    fixture.add_budget("other", 0, false).await?;
    let outcome = fixture.cluster().evict(&pod).await;
    assert!(matches!(outcome, Write::Refused(Refusal::Denied(_))), "{outcome:?}");
    assert!(stays(fixture, &pod).await?);
    Ok(())
}

async fn an_unready_pod_may_go_while_its_budget_is_met(fixture: &impl Fixture) -> Result<()> {
    add_ready_pod(fixture, "a").await?;
    let unready = add_pod(fixture, "b", PodPhase::Running, false).await?;
    fixture.add_budget("keep-one", 1, false).await?;
    assert_evicted(fixture, &unready).await
}

async fn an_unready_pod_stays_while_its_budget_is_not_met(fixture: &impl Fixture) -> Result<()> {
    let unready = add_pod(fixture, "a", PodPhase::Running, false).await?;
    fixture.add_budget("keep-one", 1, false).await?;
    assert_held(fixture, &unready).await
}

async fn an_unready_pod_may_always_go_if_its_budget_says_so(fixture: &impl Fixture) -> Result<()> {
    let (ready, unready) = (add_ready_pod(fixture, "a").await?, add_pod(fixture, "b", PodPhase::Running, false).await?);
    fixture.add_budget("keep-two", 2, true).await?;
    assert_evicted(fixture, &unready).await?;
    assert_held(fixture, &ready).await
}

async fn pending_and_finished_pods_need_no_budget(fixture: &impl Fixture) -> Result<()> {
    fixture.add_budget("keep-one", 1, false).await?;
    for (name, phase) in [("a", PodPhase::Pending), ("b", PodPhase::Succeeded), ("c", PodPhase::Failed)] {
        assert_evicted(fixture, &add_pod(fixture, name, phase, false).await?).await?;
    }
    Ok(())
}

async fn evicting_a_pod_that_is_gone_is_done(fixture: &impl Fixture) -> Result<()> {
    let pod = add_ready_pod(fixture, "a").await?;
    fixture.remove_pod(&pod.name).await?;
    assert_evicted(fixture, &pod).await
}

async fn evicting_a_replaced_pod_is_done_and_spares_its_successor(fixture: &impl Fixture) -> Result<()> {
    let replaced = add_ready_pod(fixture, "a").await?;
    fixture.remove_pod(&replaced.name).await?;
    let successor = add_ready_pod(fixture, "a").await?;
    assert_eq!(fixture.cluster().evict(&replaced).await, DONE);
    // A budget that holds the successor has no say about the pod before it.
    fixture.add_budget("keep-one", 1, false).await?;
    assert_eq!(fixture.cluster().evict(&replaced).await, DONE);
    assert!(stays(fixture, &successor).await?);
    Ok(())
}
