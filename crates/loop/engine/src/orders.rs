//! Running steps with no API and no ledger, for a restore and for etcd's own upgrade.
//!
//! Every order may be repeated, and the hosts' journals say what is done. So this too may be dropped at any await.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use refit_model::{
    host::HostError,
    journal::{Entry, Journal, StepState},
    policy::Deadlines,
    procedure::{Phase, steps_by_host},
    request::Order,
    step::Step,
};

use crate::{
    observer::{PARALLEL_HOSTS, read_journal, read_journals},
    time::{TICK, within},
    world::{Clock, Hosts},
};

const LOOK_EVERY: SignedDuration = SignedDuration::from_millis(400);

/// The right to give hosts orders, until another refit takes it.
pub struct Orders<'a, H, K> {
    pub hosts: &'a H,
    pub clock: &'a K,
    /// Above that of every host. The first order tells each, and fences all refits before this one.
    pub epoch: u64,
    pub deadlines: Deadlines,
    /// Is told a host, and what that is doing.
    pub report: &'a dyn Fn(&str, &str),
}

/// Waits until none of the hosts that answer runs a step that `is_awaited`, and returns their journals.
pub async fn await_steps(
    hosts: &impl Hosts,
    clock: &impl Clock,
    names: &[String],
    is_awaited: impl Fn(&str) -> bool,
    report: &dyn Fn(&str, &str),
) -> Result<BTreeMap<String, Journal>, String> {
    let (began, mut journals, mut busy) = (clock.now(), BTreeMap::<String, Journal>::new(), names.to_vec());
    loop {
        let asked = std::mem::take(&mut busy);
        for (host, journal) in read_journals(hosts, &asked).await {
            let last = journals.get(host).and_then(Journal::active).map(Entry::activity);
            // One that falls silent in the middle of a step may be rebooting.
            let may_return = clock.now().duration_since(began) < Deadlines::default().proof;
            let Some(journal) = journal.ok().or(journals.remove(host).filter(|_| may_return)) else { continue };
            if let Some(entry) = journal.active().filter(|entry| is_awaited(&entry.step.id)) {
                let (activity, timeout_seconds) = (entry.activity(), entry.timeout_seconds);
                if clock.now().duration_since(began).as_secs().unsigned_abs() > timeout_seconds.saturating_mul(2) {
                    return Err(format!(
                        "{host} does not end its step ({activity}); see `journalctl -u refit-step` there"
                    ));
                }
                if last.as_ref() != Some(&activity) {
                    report(host, &format!("has an earlier step to finish: {activity}"));
                    // Its own order once more, which changes nothing and wakes a runner that has died.
                    let order = Order {
                        step: entry.step.clone(),
                        epoch: journal.epoch,
                        attempt: entry.attempt,
                        timeout_seconds,
                    };
                    hosts.start(host, &order).await.ok();
                }
                busy.push(host.clone());
            }
            journals.insert(host.clone(), journal);
        }
        if busy.is_empty() {
            return Ok(journals);
        }
        clock.sleep(TICK).await;
    }
}

impl<H: Hosts, K: Clock> Orders<'_, H, K> {
    /// Sends and verifies all that the phases need, and changes nothing else.
    pub async fn stage(&self, phases: &[Phase]) -> Result<(), String> {
        all(steps_by_host(phases).into_iter().map(async |(host, steps)| {
            let late = || HostError::Failed(format!("it did not end within {:#}", self.deadlines.stage));
            let staged =
                within(self.clock, self.deadlines.stage, self.hosts.stage(host, &steps)).await.ok_or_else(late);
            staged.flatten().map_err(|error| format!("{host} could not be staged: {error}"))
        }))
        .await
    }

    /// Side by side, each step is seen to its end even if another fails.
    pub async fn run_phase(&self, phase: &Phase) -> Result<(), String> {
        let runs = phase.steps.iter().map(|(host, step)| self.run(host, step));
        if !phase.one_at_a_time {
            return all(runs).await;
        }
        for run in runs {
            run.await?;
        }
        Ok(())
    }

    /// A step that has failed before gets one more attempt.
    pub async fn run(&self, host: &str, step: &Step) -> Result<(), String> {
        let (mut order, mut told, mut heard) = (None, String::new(), self.clock.now());
        let began = self.clock.now();
        loop {
            let answer = match &order {
                None => read_journal(self.hosts, host).await,
                Some(order) => self.hosts.start(host, order).await,
            };
            let activity = match (answer, &order) {
                (Ok(journal), None) => {
                    order = Some(self.order(step, &journal));
                    continue;
                }
                (Ok(journal), Some(order)) => {
                    heard = self.clock.now();
                    let entry = journal.steps.get(&step.id).ok_or_else(|| format!("{host} has not taken its order"))?;
                    match entry.state {
                        StepState::Committed => return Ok(()),
                        StepState::Reverted | StepState::Stalled if entry.attempt >= order.attempt => {
                            let undone = if entry.state == StepState::Reverted { ", and has undone it" } else { "" };
                            return Err(format!(
                                "{host} failed its step{undone}: {}",
                                entry.error.as_deref().unwrap_or_default()
                            ));
                        }
                        _ => entry.activity(),
                    }
                }
                // A step may reboot its host, and most requests fail while that goes down.
                (Err(error @ (HostError::Unreachable(_) | HostError::Failed(_))), _)
                    if self.is_within(heard, self.deadlines.proof) =>
                {
                    format!("is waited for: {error}")
                }
                (Err(error), _) => return Err(format!("{host}: {error}")),
            };
            if !self.is_within(began, self.deadlines.step.saturating_mul(2)) {
                return Err(format!("{host} has not reported the end of its step: {activity}"));
            }
            if activity != told && activity != "committing" {
                (self.report)(host, &activity);
            }
            told = activity;
            self.clock.sleep(LOOK_EVERY).await;
        }
    }

    fn order(&self, step: &Step, journal: &Journal) -> Order {
        let attempt = journal.steps.get(&step.id).map_or(1, |entry| {
            entry.attempt.saturating_add(matches!(entry.state, StepState::Reverted | StepState::Stalled).into())
        });
        let timeout_seconds = self.deadlines.step.as_secs().unsigned_abs();
        Order { step: step.clone(), epoch: self.epoch, attempt, timeout_seconds }
    }

    fn is_within(&self, since: Timestamp, deadline: SignedDuration) -> bool {
        self.clock.now().duration_since(since) <= deadline
    }
}

async fn all(work: impl Iterator<Item = impl Future<Output = Result<(), String>>>) -> Result<(), String> {
    let outcomes: Vec<_> = stream::iter(work).buffer_unordered(PARALLEL_HOSTS).collect().await;
    let mut errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    errors.sort();
    if errors.is_empty() { Ok(()) } else { Err(refit_model::text::some_of(&errors)) }
}
