//! Taking an order: whether it may start a step, and waking the service that runs it.

use refit_model::{
    journal::{Entry, Journal, StepState},
    request::{Order, Reply},
};

use crate::{Disk, Error, Host, System};

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn start(&self, order: Order) -> Result<Reply, Error> {
        let journal = self.with_journal(|journal| {
            if order.epoch >= journal.epoch {
                journal.epoch = order.epoch;
                if journal.active().is_none() {
                    self.admit(journal, &order)?;
                }
            }
            Ok(journal.clone())
        })?;
        if journal.epoch > order.epoch {
            return Ok(Reply::Fenced { epoch: journal.epoch });
        }
        if let Some(active) = journal.active() {
            // Also on a repeated order: the first wake-up may have been lost, or met a runner on its way out.
            if !self.runner_is_alive()? {
                self.system.wake_service()?;
            }
            if active.step.id != order.step.id && is_due(&journal, &order) {
                return Err(Error::Busy(active.step.id.clone()));
            }
        }
        Ok(Reply::Started { journal })
    }

    fn admit(&self, journal: &mut Journal, order: &Order) -> Result<(), Error> {
        if !is_due(journal, order) {
            return Ok(());
        }
        let earlier = journal.steps.remove(&order.step.id);
        let mut entry = Entry {
            step: order.step.clone(),
            state: StepState::Running,
            sequence: journal.steps.values().map(|entry| entry.sequence.saturating_add(1)).max().unwrap_or(0),
            attempt: order.attempt,
            timeout_seconds: order.timeout_seconds,
            runs: earlier.as_ref().map_or(0, |earlier| earlier.runs).saturating_add(1),
            applied: 0,
            forward_only: false,
            error: None,
            timings: Vec::new(),
        };
        match earlier.filter(|earlier| earlier.state == StepState::Stalled) {
            Some(stalled) => {
                let unchanged = stalled.step.ops.iter().zip(&order.step.ops).take_while(|(old, new)| old == new);
                entry.applied = stalled.applied.min(unchanged.count());
                entry.forward_only = stalled.forward_only;
                entry.timings = stalled.timings;
                entry.timings.truncate(entry.applied);
            }
            // Someone may have mended a file since the revert, and a second revert must not bring back the fault.
            None => self.discard_kept(&order.step.id)?,
        }
        journal.steps.insert(order.step.id.clone(), entry);
        Ok(())
    }
}

/// Whether the order asks for a run that has not begun.
fn is_due(journal: &Journal, order: &Order) -> bool {
    journal.steps.get(&order.step.id).is_none_or(|entry| {
        matches!(entry.state, StepState::Reverted | StepState::Stalled) && order.attempt > entry.attempt
    })
}
