//! Everything before the question: the goal, its checks, and its rollouts. Nothing here changes the cluster.

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use refit_diagnose::Context;
use refit_engine::Setup;
use refit_fetch::Source;
use refit_model::{
    Version,
    backup::ClusterIdentity,
    finding::{Finding, Waiver},
    goal::{Goal, Release},
    policy::Policy,
    rollout::Rollout,
};

use super::{
    artifacts,
    survey::{Survey, survey},
};
use crate::{
    cli::UpgradeArgs,
    live::Live,
    view::{self, plan::Plan, summary::Ending},
};

pub enum Prepared {
    Ready(Box<Ready>),
    No(Ending),
}

pub struct Ready {
    pub survey: Survey,
    goal: Goal,
    policy: Policy,
    rollouts: Vec<Rollout>,
}

pub async fn prepare(live: &Live, args: &UpgradeArgs) -> Result<(Vec<Finding>, Prepared)> {
    let policy = args.policy.policy();
    let survey = survey(live, &policy).await?;
    let unfinished = survey.version.as_ref().filter(|version| !version.is_complete()).map(|version| &version.goal);
    let resumed = unfinished.filter(|goal| args.to.admits(goal.target()));
    if let (Some(other), None) = (unfinished, resumed)
        && !survey.ledger.slots.is_empty()
    {
        return Ok((Vec::new(), Prepared::No(Ending::AnotherUnderWay { target: other.target().clone() })));
    }

    let source = args.artifacts.clone().unwrap_or_else(Source::upstream);
    let target = match (resumed, args.to.exact()) {
        (Some(goal), _) => goal.target().clone(),
        (None, Some(exact)) => exact.clone(),
        (None, None) => source.resolve(&args.to).await?,
    };
    if resumed.is_none() && is_reached(&survey, &target) {
        return Ok((Vec::new(), Prepared::No(Ending::NothingToDo { version: target })));
    }

    let mut waivers: Vec<Waiver> = resumed.map(|goal| goal.waivers.clone()).unwrap_or_default();
    waivers
        .extend(args.waive.iter().filter(|waiver| resumed.is_none_or(|goal| !goal.waivers.contains(waiver))).cloned());
    let (snapshot, distribution) = (&survey.snapshot, survey.distribution);
    let check = |release: Option<&Release>| {
        let resuming = resumed.map(|_| &survey.ledger);
        refit_diagnose::check(
            &Context { snapshot, distribution, target: &target, release, policy: &policy, resuming },
            &waivers,
        )
    };

    // Twice, so that nothing is downloaded for an upgrade that cannot happen.
    let findings = check(None);
    if findings.iter().any(Finding::blocks) {
        return Ok((findings, Prepared::No(Ending::Blocked)));
    }
    view::note(&format!("Verifying the artifacts of {target} from {source}"));
    let release = artifacts::fetch(live, &source, &target, snapshot).await?;
    let findings = check(Some(&release));
    if findings.iter().any(Finding::blocks) {
        return Ok((findings, Prepared::No(Ending::Blocked)));
    }

    let goal = match resumed {
        Some(goal) => {
            goal.hops.last().map_or(Ok(()), |frozen| artifacts::ensure_unchanged(frozen, &release))?;
            Goal { hops: vec![release], waivers, ..goal.clone() }
        }
        None => {
            let from = distribution.control_plane_version(snapshot).context("no API server told its version")?;
            Goal::new(from, vec![release], waivers, Timestamp::now())
        }
    };
    let rollouts = distribution.rollouts(&goal, snapshot, &policy)?;
    Ok((findings, Prepared::Ready(Box::new(Ready { survey, goal, policy, rollouts }))))
}

fn is_reached(Survey { distribution, snapshot, .. }: &Survey, target: &Version) -> bool {
    let mut nodes = snapshot.nodes.values().filter(|node| node.os != "windows");
    snapshot
        .api_servers
        .values()
        .all(|server| server.as_ref().is_ok_and(|server| server.version.core() == target.core()))
        && distribution.control_plane_version(snapshot).is_some_and(|version| version.core() == target.core())
        && nodes.all(|node| node.kubelet.as_ref() >= Some(target))
}

impl Ready {
    pub fn plan(&self, live: &Live) -> Plan {
        let Survey { distribution, snapshot, ledger, .. } = &self.survey;
        Plan::new(
            live.cluster.identity(),
            *distribution,
            snapshot,
            ledger,
            &self.goal,
            &self.rollouts,
            live.store.path_of(""),
        )
    }

    /// Running the command again is how a person asks for another try at what has failed.
    pub fn setup(&self, cluster: ClusterIdentity, holder: String) -> Setup {
        Setup {
            holder,
            cluster,
            goal: self.goal.clone(),
            follows: self.survey.version.as_ref().map(|version| version.goal.id.clone()),
            policy: self.policy.clone(),
            retry: self.survey.ledger.failures.clone(),
            sources: Vec::new(),
        }
    }
}
