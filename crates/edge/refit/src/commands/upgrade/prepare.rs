//! Everything before the question: the goal, its checks, and its rollouts. Nothing here changes the cluster.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;
use refit_diagnose::{
    Context,
    rehearsal::{Scene, judge},
};
use refit_distro::releases::newest_known_beside;
use refit_engine::{Hooks, Setup};
use refit_model::{
    Snapshot, Version,
    backup::ClusterIdentity,
    finding::{Finding, Waiver},
    goal::{Choices, Goal, Release},
    history::Accepted,
    ledger::Failure,
    node::Node,
    pace::{Pace, Scope},
    policy::Policy,
    rollout::Rollout,
    text::some_of,
};

use super::{Failures, artifacts, foresight::Foresight, route, spares, survey::Survey};
use crate::{
    cli::UpgradeArgs,
    live::Live,
    rehearsal::Rehearser,
    safeguards::Safeguards,
    version::Versions,
    view::{self, plan::Plan, spares::SparePlan, summary::Ending},
};

pub enum Prepared {
    Ready(Box<Ready>),
    No(Ending),
}

pub struct Ready {
    pub survey: Survey,
    pub goal: Goal,
    pub policy: Policy,
    rollouts: Vec<Rollout>,
    retry: Vec<Failure>,
}

/// Without `live` the survey is of a dump, and nothing is fetched.
pub async fn prepare(
    survey: Survey,
    live: Option<&Live>,
    args: &UpgradeArgs,
    asked: Choices,
    failures: Failures,
) -> Result<(Vec<Finding>, Prepared)> {
    let (policy, request) = (args.policy.policy(), args.target.request());
    let unfinished = survey.version.as_ref().filter(|version| !version.is_over()).map(|version| &version.goal);
    let resumed = unfinished.filter(|goal| goal.undoes.is_none() && request.admits(goal.target()));

    if let (Some(other), None) = (unfinished, resumed) {
        return Ok((Vec::new(), Prepared::No(Ending::AnotherUnderWay { target: other.target().clone() })));
    }

    let source = args.artifacts.source(survey.distribution.flavor());
    let target = match resumed {
        Some(goal) => goal.target().clone(),
        None => route::resolve(&survey, &source, &request).await?,
    };
    if resumed.is_none() && is_reached(&survey, &target) {
        spares::warn_of_leftovers(&survey.snapshot);
        return Ok((Vec::new(), Prepared::No(Ending::NothingToDo { version: target })));
    }

    if let (Some(live), None) = (live, resumed) {
        ensure_free_of_release(live, &target).await?;
    }

    spares::ensure_a_set(&survey.snapshot, policy.surge)?;
    if resumed.is_none() {
        ensure_chosen_nodes_exist(&survey.snapshot, &policy.pace)?;
        spares::ensure_within_reach(&survey, policy.surge, &target)?;
    }

    let mut waivers: Vec<Waiver> = resumed.map(|goal| goal.waivers.clone()).unwrap_or_default();
    waivers
        .extend(args.waive.iter().filter(|waiver| resumed.is_none_or(|goal| !goal.waivers.contains(waiver))).cloned());
    let (snapshot, distribution) = (&survey.snapshot, survey.distribution);
    let choices = match resumed {
        Some(goal) => frozen(goal, &asked)?,
        None => distribution.choices(asked, snapshot, &target).map_err(anyhow::Error::msg)?,
    };
    let foresight = Foresight::take(&survey, live, resumed.is_some(), &target, &policy, &waivers).await?;
    let check = |on_the_way: &[Release], release: Option<&Release>| {
        let (target, choices, policy, resuming) = (&target, &choices, &policy, resumed.map(|_| &survey.ledger));
        let context = Context { snapshot, distribution, target, on_the_way, choices, release, policy, resuming };
        foresight.with(refit_diagnose::check(&context, &waivers))
    };
    let mut hops = match resumed {
        Some(goal) => goal.on_the_way().to_vec(),
        None => route::on_the_way(&survey, &source, &target, &route::named(args, &target)?).await?,
    };

    // Twice, so that nothing is downloaded for an upgrade that cannot happen.
    let findings = check(&hops, None);
    if findings.iter().any(Finding::blocks) {
        return Ok((findings, Prepared::No(Ending::Blocked)));
    }

    hops.push(Release::without_artifacts(target.clone()));
    let hops = match (live, resumed) {
        (Some(live), _) => artifacts::fetch(live, &source, &hops, &survey).await?,
        (None, Some(goal)) => goal.hops.clone(),
        (None, None) => hops.iter().map(|hop| assumed(&hop.version, snapshot)).collect(),
    };
    let mut findings = check(&hops[..hops.len().saturating_sub(1)], hops.last());
    if findings.iter().any(Finding::blocks) {
        return Ok((findings, Prepared::No(Ending::Blocked)));
    }

    let safeguards = Safeguards::given(&args.hooks, &args.reach, &args.policy);
    let goal = match resumed {
        Some(goal) => {
            goal.hops
                .iter()
                .zip(&hops)
                .try_for_each(|(frozen, fetched)| artifacts::ensure_unchanged(frozen, fetched))?;
            safeguards.hold_against(goal, live.is_some() && !args.dry_run)?;
            Goal { hops, waivers, ..goal.clone() }
        }
        None => {
            let from = distribution.control_plane_version(snapshot).context("no API server told its version")?;
            Goal { choices, safeguards: safeguards.0, ..Goal::new(from, hops, waivers, Timestamp::now()) }
        }
    };
    let rollouts = distribution.rollouts(&goal, snapshot, &policy)?;
    // Not of one that has begun: its hosts may be at work, and their staging makes the same checks.
    if let (Some(live), None) = (live, resumed) {
        let work = Some(Ok((&goal, &rollouts[..])));
        let seen = &Rehearser { live, distribution, snapshot, policy: &policy, work, keeps_downloads: !args.dry_run }
            .observe()
            .await;
        let outcome = judge(&Scene { snapshot, distribution, target: &target, seen }, &goal.waivers);
        outcome.unchecked.iter().for_each(|gap| view::warning(&format!("not checked: {}: {}", gap.what, gap.remedy)));
        findings.extend(outcome.findings);
        findings.sort_by_key(|finding| finding.severity);
        if findings.iter().any(Finding::blocks) {
            return Ok((findings, Prepared::No(Ending::Blocked)));
        }
    }
    let retries = failures == Failures::Retry && survey.ledger.goal == goal.id;
    let retry = if retries { survey.ledger.failures.clone() } else { Vec::new() };
    Ok((findings, Prepared::Ready(Box::new(Ready { survey, goal, policy, rollouts, retry }))))
}

/// For a dump, where nothing is fetched.
fn assumed(version: &Version, snapshot: &Snapshot) -> Release {
    if let Some(newest) = newest_known_beside(version).filter(|newest| newest < version) {
        view::warning(&format!("{version} may not exist: the newest that refit knows of that minor is {newest}"));
    }
    refit_sim::assumed::release(version, snapshot.nodes.values().map(|node| &node.arch))
}

async fn ensure_free_of_release(live: &Live, target: &Version) -> Result<()> {
    let version = Versions::own(&live.cluster).await?.read().await?.unwrap_or_default();
    let Some(Accepted { version, kubernetes: Some(own), .. }) = version.status.accepted() else { return Ok(()) };
    ensure!(own == target, "the cluster's release {version} has Kubernetes {own}; ask for a release that has {target}");
    Ok(())
}

/// A slip of the finger would otherwise pass for an upgrade that had nothing to do, or for one group.
fn ensure_chosen_nodes_exist(snapshot: &Snapshot, pace: &Pace) -> Result<()> {
    let has = |is_it: &dyn Fn(&Node) -> bool| snapshot.nodes.values().any(|node| is_it(node));
    match &pace.scope {
        Scope::Named(names) => {
            for name in names {
                ensure!(
                    snapshot.nodes.contains_key(name),
                    "--nodes: there is no node {name:?}; see `kubectl get nodes`"
                );
            }
        }
        Scope::Selected(selector) => {
            ensure!(has(&|node| selector.matches(&node.labels)), "--node-selector selects no node; see their labels")
        }
        Scope::All | Scope::ControlPlane => {}
    }
    pace.check_order(snapshot).map_err(anyhow::Error::msg)
}

/// The choices that the upgrade began with. Asking for fewer is fine, and asking for others is not.
fn frozen(goal: &Goal, asked: &Choices) -> Result<Choices> {
    let first = &goal.choices;
    let agrees = (first.keep_etcd || !asked.keep_etcd)
        && (first.reboot_if_required || !asked.reboot_if_required)
        && (asked.kubeadm_patches.is_none() || asked.kubeadm_patches == first.kubeadm_patches)
        && (asked.kubeadm_config.is_none() || asked.kubeadm_config == first.kubeadm_config)
        && asked.kubeadm_skip_phases.iter().all(|phase| first.kubeadm_skip_phases.contains(phase));
    ensure!(
        agrees,
        "the upgrade to {} began with other kubeadm, etcd or reboot options; leave them out, or `refit abort` and begin anew",
        goal.target()
    );
    Ok(first.clone())
}

fn is_reached(Survey { distribution, snapshot, .. }: &Survey, target: &Version) -> bool {
    snapshot
        .api_servers
        .values()
        .all(|server| server.as_ref().is_ok_and(|server| server.version.release() == target.release()))
        && distribution.control_plane_version(snapshot).is_some_and(|version| version.release() == target.release())
        && snapshot.nodes_behind(target).next().is_none()
}

impl Ready {
    pub fn plan(&self, cluster: ClusterIdentity, backup_folder: PathBuf) -> Plan {
        let Survey { distribution, snapshot, ledger, .. } = &self.survey;
        let left_out =
            snapshot.nodes.values().filter(|node| !self.policy.pace.scope.has(node)).map(|node| node.name.clone());
        let left_out = Vec::from_iter(left_out);
        let snapshot =
            &Snapshot { skipped: snapshot.skipped.iter().chain(&left_out).cloned().collect(), ..snapshot.clone() };
        let mut plan = Plan::new(cluster, *distribution, snapshot, ledger, &self.goal, &self.rollouts, backup_folder);
        plan.cautions
            .extend((!left_out.is_empty()).then(|| format!("Left for a later upgrade: {}.", some_of(&left_out))));
        plan.retries.clone_from(&self.retry);
        plan.spares = SparePlan::new(snapshot, &self.rollouts, ledger, self.policy.surge);
        plan
    }

    pub fn setup(&self, cluster: ClusterIdentity, holder: String) -> Setup {
        Setup {
            holder,
            cluster,
            goal: self.goal.clone(),
            follows: self.survey.version.as_ref().map(|version| version.goal.id.clone()),
            policy: self.policy.clone(),
            retry: self.retry.clone(),
            sources: Vec::new(),
            spares_workers: false,
            hooks: Hooks::default(),
        }
    }
}
