//! Carries out the scheduler's quick actions, and remembers how they went.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use refit_model::{gate::Gate, host::HostError, journal::Journal, labels::Shared};
use refit_plan::{Action, Memory};

use crate::{
    Observer, Sentinel,
    observer::{PARALLEL_HOSTS, read_journal},
    world::{Clock, Cluster, Hosts, Parts, ReadError, Refusal, Write},
};

type Gates<'a> = (&'a [Gate], Option<&'a Sentinel>);

enum Effect {
    Patched { node: String, write: Write },
    Shunned { node: String, write: Write },
    Evicted { uid: Shared, write: Write },
    Gates(Result<(), String>),
    Heard { host: String, journal: Result<Journal, HostError> },
}

/// Returns whether something changed that the next decision can build on at once.
pub(crate) async fn perform(
    world: &impl Parts,
    actions: Vec<Action>,
    gates: Gates<'_>,
    mut observer: Option<&mut Observer>,
    memory: &mut Memory,
) -> bool {
    let effects = stream::iter(actions).map(|action| carry_out(world, action, gates)).buffer_unordered(PARALLEL_HOSTS);
    let mut changed = false;
    for effect in effects.collect::<Vec<_>>().await.into_iter().flatten() {
        match effect {
            Effect::Patched { node, write: Write::Done(()) } => {
                memory.errors.remove(&node);
                changed = true;
            }
            Effect::Patched { node, write: Write::Refused(Refusal::Denied(reason)) } => {
                memory.errors.insert(node, reason);
            }
            Effect::Shunned { node, write: Write::Done(()) } => _ = memory.failed_taints.remove(&node),
            Effect::Shunned { node, .. } => *memory.failed_taints.entry(node).or_default() += 1,
            Effect::Gates(answer) => memory.gates = Some(answer),
            // The next read shows how the node stands.
            Effect::Patched { .. } => {}
            Effect::Evicted { uid, write } => note_eviction(memory, uid, write, world.clock().now()),
            Effect::Heard { host, journal: Ok(journal) } => {
                memory.errors.remove(&host);
                changed |= observer.as_mut().is_some_and(|observer| observer.note_journal(&host, journal));
            }
            // The next turn finds either a newer engine in the ledger, or a ledger that has fallen behind this host.
            Effect::Heard { host, journal: Err(HostError::Fenced(_)) } => {
                observer.iter_mut().for_each(|observer| observer.forget(&host))
            }
            Effect::Heard { host, journal: Err(error) } => {
                memory.errors.insert(host, error.to_string());
            }
        }
    }
    changed
}

pub(crate) fn note_eviction(memory: &mut Memory, uid: Shared, write: Write, now: Timestamp) {
    match write {
        Write::Refused(refusal) => memory.refused_evictions.insert(uid, (now, refusal.to_string())),
        _ => memory.refused_evictions.remove(&uid),
    };
}

/// `None` for the long actions, which are jobs, and for those that a source of Jobs carries out.
async fn carry_out(world: &impl Parts, action: Action, gates: Gates<'_>) -> Option<Effect> {
    let cluster = world.cluster();
    Some(match action {
        Action::Cordon { node, claim } => {
            Effect::Patched { write: cluster.cordon(&node, &claim).await, node: node.name }
        }
        Action::Uncordon { node } => Effect::Patched { write: cluster.uncordon(&node).await, node: node.name },
        Action::Shun { node, shunned } => {
            Effect::Shunned { write: cluster.shun(&node, shunned).await, node: node.name }
        }
        Action::Machines(order) => {
            Effect::Patched { write: cluster.order_machines(&order).await, node: order.set().to_string() }
        }
        Action::Evict { pod } => Effect::Evicted { write: cluster.evict(&pod).await, uid: pod.uid },
        Action::Start { host, order } => Effect::Heard { journal: world.hosts().start(&host, &order).await, host },
        Action::ReadJournal { host } => Effect::Heard { journal: read_journal(world.hosts(), &host).await, host },
        Action::CheckGates => Effect::Gates(match closed_gate(cluster, gates).await {
            Ok(closed) => closed.map_or(Ok(()), Err),
            Err(error) => Err(format!("a gate cannot be read: {error}")),
        }),
        Action::Stage { .. } | Action::Backup { .. } | Action::RunHook(_) | Action::Job(_) | Action::Remove { .. } => {
            return None;
        }
    })
}

/// The first gate that is closed, and why.
pub async fn closed_gate(cluster: &impl Cluster, (gates, sentinel): Gates<'_>) -> Result<Option<String>, ReadError> {
    for gate in gates {
        if let Some(obstacle) = gate.obstacle(&cluster.read_objects(&gate.objects).await?) {
            return Ok(Some(format!("the gate {gate} is closed: {obstacle}")));
        }
    }
    let Some(sentinel) = sentinel else { return Ok(None) };
    Ok(sentinel().await.err())
}
