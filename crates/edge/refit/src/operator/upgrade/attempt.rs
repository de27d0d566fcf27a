//! One try at the upgrade: the checks, and then the engine.

use std::cell::RefCell;

use anyhow::{Result, bail};
use refit_engine::{Engine, Outcome, Setup};
use refit_model::{
    Version, control::Control, goal::ClusterVersion, ledger::Failure, text::chain, version::VersionRequest,
};
use refit_release::VersionObject;

use super::{
    Next, RETRY_ANNOTATION, Wanted,
    telling::{State, halted, keep_publishing, publish, verdict},
};
use crate::{
    commands::{Prepared, get_ready},
    operator::{Operator, plans::Steward},
    queries,
};

impl Wanted {
    pub async fn pursue(&self, operator: &Operator<'_>, steward: &mut Steward<'_>) -> Result<()> {
        let Next::Pursue(request) = &self.next else { return Ok(()) };
        // `None` while the checks run, so that a blocker does not flicker with each new look at it.
        let working = RefCell::new(None);
        let outcome = tokio::select! {
            outcome = Box::pin(self.attempt(operator, request, &working)) => outcome,
            never = keep_publishing(operator, steward, &working) => match never {},
        };
        let state = outcome.unwrap_or_else(|error| {
            State("Blocked", format!("cannot upgrade to {request}: {}", chain(error.as_ref())))
        });
        publish(operator, &state).await
    }

    async fn attempt(
        &self,
        operator: &Operator<'_>,
        request: &VersionRequest,
        working: &RefCell<Option<Version>>,
    ) -> Result<State> {
        let (live, (control, failures, _)) = (operator.live, &self.wishes);
        let mut args = operator.settings.continuation(request)?;
        args.are_standing = true;
        args.waive.extend(self.waivers.iter().cloned());
        let setup = match self.version.as_ref().filter(|it| !it.is_over() && *control == Control::Abort) {
            Some(version) => Setup::resuming(
                operator.holder.clone(),
                live.cluster.identity(),
                version.goal.clone(),
                args.policy.policy(),
            ),
            None => match Box::pin(get_ready(live, &args)).await? {
                Err(host) => {
                    return Ok(State(
                        "OnHold",
                        format!("a restore has left a hold on {host}; `refit resume` lifts it"),
                    ));
                }
                Ok((findings, Prepared::No(_))) => return Ok(verdict(request, &findings)),
                Ok((findings, Prepared::Ready(ready))) => {
                    findings
                        .iter()
                        .for_each(|finding| crate::view::warning(&format!("{}: {}", finding.rule, finding.summary)));
                    ready.setup(live.cluster.identity(), operator.holder.clone())
                }
            },
        };
        // The checks and the downloads have taken minutes, in which a person may have thought again.
        let (now, goal) = (operator.versions().read().await?.unwrap_or_default(), live.load::<ClusterVersion>().await?);
        let id = |version: &Option<ClusterVersion>| version.as_ref().map(|it| it.goal.id.clone());
        let wishes = |it: &VersionObject| (it.spec.desired_update.clone(), it.is_paused());
        if wishes(&now) != wishes(&self.object) || id(&goal) != id(&self.version) {
            return Ok(State::idle());
        }
        let retry = failures.iter().filter(|failure| self.asks_for_retry() || failure.has_changed_nothing()).cloned();
        let mut setup = Setup { retry: retry.collect(), spares_workers: self.spares_workers, ..setup };
        (setup.goal.is_operators, setup.hooks.gate) = (true, queries::sentinel(&args.policy)?);
        // `refit retry` shows only in that the failures have left the ledger.
        let was_retried = operator.upgrade.borrow().is_halted() && failures.iter().all(Failure::has_changed_nothing);
        if was_retried || self.asks_for_retry() {
            operator.herald.forget_halts();
        }
        if self.asks_for_retry() {
            forget_retry(operator).await?;
        }

        let target = working.borrow_mut().insert(setup.goal.target().clone()).clone();
        let report = |event| {
            operator.herald.hear(&event);
            operator.notices.of_engine(event)
        };
        let (goal, engine) = (setup.goal.clone(), Engine::new(operator.world(), setup, &report));
        Ok(match operator.herald.around(&goal, Box::pin(engine.run())).await {
            Outcome::Completed => {
                operator.notices.of_version(&self.object, false, "Completed", format!("Kubernetes is at {target}"));
                State::idle()
            }
            // One that was set meanwhile would begin it anew.
            Outcome::Aborted => forget_retry(operator).await.map(|()| State::idle())?,
            Outcome::Displaced | Outcome::Halfway => State::idle(),
            Outcome::Halted(failures) => halted(&failures),
            Outcome::Stopped(reason) => bail!(reason),
        })
    }
}

pub(super) async fn forget_retry(operator: &Operator<'_>) -> Result<()> {
    operator.versions().annotate(RETRY_ANNOTATION, None).await
}
