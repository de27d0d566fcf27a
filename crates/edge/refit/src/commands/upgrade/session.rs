//! Runs the engine on the live cluster, in the foreground.

use std::{env, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use refit_engine::{Engine, Outcome, Setup};
use refit_model::{goal::Goal, ledger::Ledger};
use refit_store::RunLock;

use crate::{
    cli::PolicyArgs,
    exit::Exit,
    herald::Herald,
    live::Live,
    on_hosts, places,
    signals::Signals,
    view::{
        progress::Reporter,
        summary::{Ending, Summary},
    },
};

const STEP_DOWN_WITHIN: Duration = Duration::from_secs(3);

pub struct Session<'a> {
    live: &'a Live,
    /// `None` if another refit of this machine's is at work, which this one will then follow.
    lock: Option<RunLock>,
    herald: Herald,
}

impl<'a> Session<'a> {
    pub async fn open(live: &'a Live, goal: &Goal, args: &PolicyArgs) -> Result<Self> {
        let herald = Herald::new(args, live.cluster.identity().name)?;
        if goal.is_operators {
            // A record that began now would not know the way back.
            on_hosts::take_over(live).await?;
        }
        live.store.ensure_writable().await.map_err(anyhow::Error::msg)?;
        Ok(Self { live, herald, lock: RunLock::acquire(&places::state()?, &live.cluster.identity())? })
    }

    pub fn holder(&self) -> String {
        holder(self.lock.as_ref())
    }

    pub async fn run(self, setup: Setup, summary: &mut Summary, signals: &mut Signals) -> Exit {
        let (reporter, started) = (Reporter::live(self.live.store.path_of("")), Timestamp::now());
        let report = |event| {
            self.herald.hear(&event);
            reporter.report(event, Timestamp::now())
        };
        let (goal, engine) = (setup.goal.clone(), Engine::new(self.live.world(), setup, &report));
        let outcome = signals.unless_caught(self.herald.around(&goal, Box::pin(engine.run()))).await;
        if outcome.is_err() {
            let _ = signals.unless_caught(tokio::time::timeout(STEP_DOWN_WITHIN, engine.step_down())).await;
        }
        summary.in_progress = reporter.finish().nodes;
        summary.seconds = Some(Timestamp::now().duration_since(started).as_secs());
        if outcome == Ok(Outcome::Completed)
            && let Ok(Some(ledger)) = self.live.load::<Ledger>().await
        {
            summary.skipped = ledger.skipped.into_iter().collect();
        }
        summary.outcome = outcome.clone().map_or(Ending::Interrupted, Ending::from);
        outcome.err().unwrap_or(summary.outcome.exit())
    }
}

/// The lock proves that an earlier run under its id is dead, so that one's Lease need not be waited out.
pub fn holder(lock: Option<&RunLock>) -> String {
    let user = env::var("USER").unwrap_or_else(|_| rustix::process::getuid().as_raw().to_string());
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    match lock {
        Some(lock) => format!("{user}@{machine} ({})", lock.id()),
        None => format!("{user}@{machine} (process {})", std::process::id()),
    }
}
