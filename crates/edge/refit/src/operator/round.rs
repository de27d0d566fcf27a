//! The loop that works on nodes: an upgrade if one is due, and else a shift.

use std::convert::Infallible;

use anyhow::Result;
use refit_engine::{Outcome, with_lease, work_a_shift, world::Cluster};
use refit_model::{jobs::PLANS, ledger::Ledger, text::chain};
use tokio::time::{sleep, timeout};

use super::{
    BREATH, LOOK_EVERY, Operator, RETRY_AFTER, backoff::Backoff, chores::Chores, plans::Steward, pools, upgrade::Wanted,
};
use crate::{live::SystemClock, view};

impl Operator<'_> {
    pub(super) async fn tend_nodes(&self) -> Infallible {
        let watched = vec![
            (self.in_namespace("apis/upgrade.cattle.io/v1", "plans"), None),
            (self.in_namespace("api/v1", "secrets"), None),
            ("/api/v1/nodes".to_owned(), None),
            ("/api/v1/namespaces/kube-system/configmaps".to_owned(), Some("refit-ledger")),
            (self.group.get().versions(), None),
        ];
        let _wakeups = self.live.cluster.wake_at_changes(watched, &self.bell);
        let (mut steward, mut backoffs, mut last_error) = (Steward::new(self), Default::default(), None);
        loop {
            let error =
                Box::pin(self.round(&mut steward, &mut backoffs)).await.err().map(|error| chain(error.as_ref()));
            self.metrics.is_ready(error.is_none());
            error.iter().filter(|_| error != last_error).for_each(|error| view::warning(error));
            let _ = timeout(if error.is_some() { RETRY_AFTER } else { LOOK_EVERY }, self.bell.notified()).await;
            last_error = error;
            sleep(BREATH).await;
        }
    }

    async fn round(&self, steward: &mut Steward<'_>, [of_upgrade, of_plans]: &mut [Backoff; 2]) -> Result<()> {
        let snapshot = self.live.cluster.observe(&[]).await?;
        let ledger = self.live.load::<Ledger>().await?.unwrap_or_default();
        // An upgrade goes on also where the Plans' definition has been removed.
        let plans = steward.read().await;
        let native = steward.native_wish(&snapshot, &ledger).filter(|_| plans.is_ok());
        let wanted = Wanted::read(self, native, &snapshot, &ledger).await?;
        if self.args.observe {
            steward.describe(&snapshot, &ledger, wanted.describe());
            return Ok(plans?);
        }

        if plans.is_ok() {
            steward.publish_beside(&snapshot, &ledger, &wanted).await;
        }
        let is_free = !wanted.is_under_way();
        let audited = if is_free { Box::pin(pools::audit(self, &snapshot, &ledger)).await } else { Ok(()) };
        let pace = self.args.policy.policy().pace;
        let is_open = pace.next_window(jiff::Timestamp::now()).is_none();
        let shunned = snapshot.nodes.values().find(|node| node.is_shunned).map(|node| node.name.clone());
        let work = [steward.work(&snapshot, &ledger), self.pools.work(&snapshot, &ledger), shunned];
        let work =
            (plans.is_ok() && is_free && work.iter().any(Option::is_some)).then(|| format!("{work:?} {is_open}"));
        let in_the_way = ledger.slots.keys().next().filter(|_| ledger.goal == PLANS);
        let outcome = if in_the_way.is_none() && of_upgrade.is_due(wanted.occasion()) {
            let outcome = Box::pin(wanted.pursue(self, steward)).await;
            of_upgrade.note(wanted.occasion());
            self.bell.notify_one();
            outcome
        } else {
            let told = wanted.tell(self, in_the_way.map(String::as_str)).await;
            // Each shift rehearses on the hosts, and once is enough until the window opens.
            let is_futile = !is_open && ledger.slots.is_empty() && of_plans.has_tried(work.as_deref());
            if of_plans.is_due(work.clone()) && !is_futile {
                pace.check_order(&snapshot).unwrap_or_else(|slip| view::warning(&slip));
                self.work_a_shift(steward).await;
                of_plans.note(work);
                self.bell.notify_one();
            }
            told
        };
        self.notices.send().await;
        self.live.close_pods().await;
        outcome.and(plans.map_err(Into::into)).and(audited)
    }

    /// Large futures are boxed, here and above: nested in one another, they overflow the stack.
    async fn work_a_shift(&self, steward: &mut Steward<'_>) {
        let (policy, report) = (self.args.policy.policy(), |event| self.notices.of_engine(event));
        let mut chores = Chores::new(self, steward, &policy);
        let shift = Box::pin(work_a_shift(self.world(), &self.holder, &policy, &mut chores, &report));
        match with_lease(&self.live.cluster, &SystemClock, &self.holder, &report, shift).await {
            Some(Outcome::Completed) => {}
            Some(Outcome::Stopped(reason)) => view::warning(&format!("Plans and pools have to wait: {reason}")),
            _ => view::warning("another refit has taken over"),
        }
        chores.end().await;
    }
}
