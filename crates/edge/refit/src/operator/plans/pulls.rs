//! No node starts before it has its Plan's image. The next nodes pull while those before them work.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use refit_engine::world::{ReadError, Refusal, Write};
use refit_model::{Snapshot, json::name_of, ledger::Ledger, rollout::Rollout};
use refit_suc::{Board, PART_LABEL, Pull};
use serde_json::Value;
use tokio::time::Instant;

use crate::operator::Operator;

/// Beyond a Plan's concurrency, so that a few nodes that cannot pull do not hold the others up.
const SPARE_PULLS: usize = 4;
/// After that long, a pull no longer keeps a shift going.
const PATIENCE: Duration = Duration::from_secs(600);

/// A pod that the kubelet has turned away stays that long, and only then makes room for another.
const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(2);

/// By the pod's name.
#[derive(Default)]
pub struct Pulls {
    done: BTreeSet<String>,
    going: BTreeMap<String, Instant>,
    has_pods: bool,
}

impl Pulls {
    pub fn is_pulling(&self) -> bool {
        self.going.values().any(|since| since.elapsed() < PATIENCE)
    }

    pub fn has_pods(&self) -> bool {
        self.has_pods
    }

    /// Marks each waiting node that lacks the image as unready.
    pub async fn pull_ahead(
        &mut self,
        operator: &Operator<'_>,
        board: &Board,
        rollouts: &mut [Rollout],
        snapshot: &Snapshot,
        ledger: &Ledger,
    ) -> Result<(), ReadError> {
        let (cluster, collection) = (&operator.live.cluster, operator.in_namespace("api/v1", "pods"));
        let pods = cluster.list(&collection, Some(&format!("{PART_LABEL}=pull"))).await?;
        let mut unused: BTreeMap<_, _> = pods.iter().map(|pod| (name_of(pod).to_owned(), Pull::of(pod))).collect();
        let (done, going) = (std::mem::take(&mut self.done), std::mem::take(&mut self.going));
        self.has_pods = false;

        let pace = operator.args.policy.policy().pace;
        for rollout in rollouts {
            let (width, name) = (rollout.width(), &rollout.name);
            let is_halted = ledger.failures.iter().any(|failure| failure.rollout == *name && failure.halts());
            let jobs = rollout.jobs.as_mut().filter(|jobs| jobs.closed.is_none() && !is_halted);
            let Some((entry, jobs)) = board.entry_of(name).zip(jobs) else { continue };
            let (mut ahead, mut hindered) = (0, 0);
            let mut targets = Vec::from_iter(&rollout.targets);
            targets.sort_by_cached_key(|target| snapshot.nodes.get(&target.host).map(|node| pace.group_of(node)));
            for target in targets {
                let host = &target.host;
                let is_taken = ledger.slots.get(host).is_some_and(|slot| slot.rollout == *name)
                    || ledger.failures_of(host).any(|failure| failure.rollout == *name);
                let own = jobs.nodes.get_mut(host).filter(|own| own.unready.is_none() && !own.is_done && !is_taken);
                let Some((own, node)) = own.zip(snapshot.nodes.get(host)) else { continue };
                let maker =
                    entry.maker(node, snapshot, &operator.contract).filter(|_| ahead < width && hindered < SPARE_PULLS);
                let Some(maker) = maker else {
                    own.unready = Some(format!("{host} waits for its turn"));
                    continue;
                };
                let pod = maker.pull_name();
                let pull = match unused.get(&pod).cloned() {
                    _ if done.contains(&pod) => Pull::Done,
                    Some(pull) => pull,
                    None => match cluster.create(&collection, &maker.pull_pod()).await {
                        Write::Refused(Refusal::Denied(reason)) => Pull::Refused(reason),
                        _ => Pull::Going,
                    },
                };
                let is_recent = |it: &Value| {
                    let created =
                        it["metadata"]["creationTimestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
                    name_of(it) == pod
                        && created.is_some_and(|time| Timestamp::now().duration_since(time) < RETRY_AFTER)
                };
                if matches!(pull, Pull::Going | Pull::Hindered(_)) || pull != Pull::Done && pods.iter().any(is_recent) {
                    unused.remove(&pod);
                    self.has_pods = true;
                }
                own.unready = match pull {
                    Pull::Done => {
                        self.done.insert(pod);
                        None
                    }
                    Pull::Going => {
                        self.going.insert(pod.clone(), going.get(&pod).copied().unwrap_or_else(Instant::now));
                        Some(format!("pod {pod} is pulling the image on {host}"))
                    }
                    Pull::Hindered(cause) | Pull::Refused(cause) => {
                        hindered += 1;
                        own.unready =
                            Some(format!("its Job could not start on {host}, so that is left as it is: {cause}"));
                        continue;
                    }
                };
                ahead += 1;
            }
        }
        for pod in unused.keys() {
            self.has_pods |= cluster.delete_now(&collection, pod).await != Write::Done(());
        }
        Ok(())
    }
}
