//! The ways back that lose no data. The engine goes them, under the same budgets and proofs as an upgrade.

use std::collections::BTreeMap;

use anyhow::{Error, Result, anyhow};
use jiff::Timestamp;
use refit_distro::rollback::{self, Way};
use refit_engine::{Engine, Hooks, Outcome, Setup};
use refit_model::{
    goal::{ClusterVersion, Goal},
    journal::StepState,
    ledger::{Failure, Ledger},
    policy::Policy,
    procedure::Phase,
};
use refit_store::RunLock;

use super::Work;
use crate::{
    cli::RollbackArgs,
    commands::{
        Call,
        control::release_holds,
        health::await_health,
        operation::{orders, refusal},
        questions::confirm,
        upgrade::holder,
    },
    hooks,
    safeguards::Safeguards,
    view::{
        operation::{Ending, Report},
        progress::Reporter,
        restore::{PhasePlan, RestorePlan},
    },
};

impl Work<'_> {
    pub async fn gently(
        &self,
        way: Way,
        args: &RollbackArgs,
        call: Call<'_>,
        lock: &RunLock,
        report: &mut Report<RestorePlan>,
    ) -> Result<Ending> {
        let (goal, record, options, policy) = (self.goal, self.record, &args.options, &args.policy.policy());
        let rollouts = rollback::rollouts(self.distribution, goal, self.undone, self.snapshot, policy)?;
        if rollouts.is_empty() && record.completed {
            let reason = if record.goal.undoes.is_some() {
                "the last upgrade is rolled back"
            } else {
                "the last upgrade changed no node"
            };
            return Ok(Ending::NothingToDo { reason: reason.to_owned() });
        }
        let backs_up = !options.dry_run && rollouts.iter().any(|rollout| rollout.backup.is_some());
        Safeguards::given(&args.hooks, &args.reach, &args.policy).hold_against(goal, backs_up)?;
        let first_aid = self.first_aid();
        let broken = Some(PhasePlan::new("broken-nodes", first_aid.steps.iter().map(|(host, _)| host.clone())));
        let phases = broken
            .filter(|_| !first_aid.steps.is_empty())
            .into_iter()
            .chain(rollouts.iter().map(PhasePlan::of_rollout));
        report.show(RestorePlan { phases: phases.collect(), continues: goal.id == record.goal.id, ..self.plan(way) });
        if options.dry_run {
            return Ok(Ending::Planned);
        }
        let is_confirmed = options.yes || options.confirm_restore.as_ref() == Some(&report.cluster.name);
        if !is_confirmed && !confirm(&format!("Roll the cluster {} back?", report.cluster.name)).await? {
            return Ok(Ending::Declined);
        }

        self.live.store.ensure_writable().await.map_err(Error::msg)?;
        let epoch = self.snapshot.hosts.values().flatten().map(|facts| facts.journal.epoch).max().unwrap_or(0);
        let orders = orders(self.site, epoch, policy);
        orders.stage(std::slice::from_ref(&first_aid)).await.map_err(refusal)?;
        report.has_begun = true;
        orders.run_phase(&first_aid).await.map_err(Error::msg)?;
        self.run_engine(lock, policy, hooks::of(&args.hooks, &args.policy, call.cluster)?).await?;
        Ok(Ending::Completed { summary: format!("Rolled back to {}.", goal.target()) })
    }

    /// Nodes that the upgrade has left broken go back first, and as they are. The engine would wait for them to be well.
    fn first_aid(&self) -> Phase {
        let (snapshot, mut work) = (self.snapshot, BTreeMap::new());
        for (name, before) in &self.undone.hosts {
            let Some((node, host)) = snapshot.nodes.get(name).zip(snapshot.host(name)) else { continue };
            let steps = rollback::standing(&self.undone.goal, host);
            let is_broken = steps.iter().any(|entry| entry.state == StepState::Stalled)
                || node.kubelet.is_some() && !node.ready
                || snapshot
                    .api_servers
                    .get(name)
                    .is_some_and(|server| !server.as_ref().is_ok_and(|server| server.ready))
                || snapshot.etcd.as_ref().is_some_and(|etcd| matches!(etcd.0.get(name), Some(Err(_))));
            work.extend(is_broken.then(|| (&**name, rollback::undo(&steps, before, true))));
        }
        let has_a_server = snapshot.control_plane().any(|node| work.contains_key(&*node.name));
        Phase::new(&Goal::id_at(Timestamp::now()), "broken-nodes", work).in_turn(has_a_server)
    }

    async fn run_engine(&self, lock: &RunLock, policy: &Policy, hooks: Hooks) -> Result<()> {
        let live = self.live;
        let stored = async || {
            futures::try_join!(live.load::<ClusterVersion>(), live.load::<Ledger>()).map_err(|error| error.to_string())
        };
        let (version, ledger) = await_health(jiff::SignedDuration::ZERO, policy.deadlines.api, stored).await?;
        release_holds(live).await?;
        // An earlier run may have written its goal, and not its record.
        let begun = version.as_ref().filter(|it| !it.is_over() && it.goal.undoes.is_some()).map(|it| it.goal.clone());
        let setup = Setup {
            holder: holder(Some(lock)),
            cluster: live.cluster.identity(),
            goal: begun.unwrap_or_else(|| self.goal.clone()),
            follows: version.map(|version| version.goal.id),
            policy: policy.clone(),
            retry: ledger.map(|ledger| ledger.failures).unwrap_or_default(),
            sources: Vec::new(),
            spares_workers: false,
            hooks,
        };
        let reporter = Reporter::live(live.store.path_of(""));
        let outcome = Engine::new(live.world(), setup, &|event| reporter.report(event, Timestamp::now())).run().await;
        reporter.finish();
        match outcome {
            Outcome::Completed => Ok(()),
            Outcome::Halted(failures) => Err(anyhow!(Failure::listed(&failures))),
            Outcome::Aborted | Outcome::Halfway => Err(anyhow!("it was cut short")),
            Outcome::Displaced => Err(anyhow!("another refit has taken over")),
            Outcome::Stopped(reason) => Err(anyhow!(reason)),
        }
    }
}
