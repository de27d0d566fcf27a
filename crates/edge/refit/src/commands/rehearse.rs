//! What `--rehearse` adds to `refit check`. Unlike an upgrade's checks it goes on past a blocker, to find them all.

use anyhow::{Context as _, Result, bail};
use jiff::Timestamp;
use refit_diagnose::{
    Context,
    api::{Assessment, Platform},
    rehearsal::{Observations, Outcome, Scene, judge},
};
use refit_distro::{Distribution, hops::unresolved_between, okd::Okd};
use refit_engine::{Observer, world::Cluster};
use refit_fetch::Source;
use refit_model::{
    Snapshot, Version,
    finding::Waiver,
    goal::{Choices, Goal, Release},
    policy::Policy,
    rollout::Rollout,
    text::chain,
};

use super::upgrade::{
    artifacts, route,
    survey::{Survey, survey},
};
use crate::{
    cli::CheckArgs,
    live::Live,
    rehearsal::{self, Rehearser},
};

pub async fn add_to(assessment: &mut Assessment, live: &Live, args: &CheckArgs) -> Result<()> {
    let outcome = match assessment.distribution {
        Platform::Okd => on_okd(assessment, live, &args.drains.policy(), &args.waive).await,
        _ => as_refit_would_upgrade(assessment, live, args).await,
    };
    assessment.add(outcome.context("cannot rehearse; without --rehearse, the API alone is checked")?);
    Ok(())
}

async fn as_refit_would_upgrade(assessment: &Assessment, live: &Live, args: &CheckArgs) -> Result<Outcome> {
    let policy = &args.drains.policy();
    let survey = survey(live, policy).await?;
    if let Some(version) = survey.version.as_ref().filter(|version| !version.is_over()) {
        bail!("the upgrade to {} is under way; see `refit status`", version.goal.target());
    }
    let (snapshot, distribution) = (&survey.snapshot, survey.distribution);
    let source = args.artifacts.source(distribution.flavor());
    let hops = fetch(assessment, live, &source, &survey, &args.through).await.map_err(|error| chain(error.as_ref()));
    let running = distribution.control_plane_version(snapshot);
    let unfetched = running.map(|running| unresolved_between(&running, &assessment.kubernetes)).unwrap_or_default();
    let (release, on_the_way) = hops.as_ref().ok().and_then(|hops| hops.split_last()).unzip();
    let (target, on_the_way) =
        (release.map_or(&assessment.kubernetes, |it| &it.version), on_the_way.unwrap_or(&unfetched));
    let choices = distribution.choices(args.kubeadm.choices()?, snapshot, target).map_err(anyhow::Error::msg)?;

    let plan = match &hops {
        Ok(hops) => plan(distribution, snapshot, hops, &choices, args),
        Err(_) => Err("they need the artifacts".to_owned()),
    };
    let work = Some(plan.as_ref().map(|(goal, rollouts)| (goal, &rollouts[..])).map_err(String::as_str));
    let rehearser = Rehearser { live, distribution, snapshot, policy, work, keeps_downloads: false };
    let (seen, plan_images) = futures::join!(rehearser.observe(), rehearsal::plans::images(&live.cluster));
    let seen = Observations { artifacts: Some(Ok(hops.as_ref().err().cloned())), plan_images, ..seen };

    let context =
        Context { snapshot, distribution, target, on_the_way, choices: &choices, release, policy, resuming: None };
    let rules: Vec<_> = refit_diagnose::RULES.iter().map(|rule| rule.name).collect();
    Ok(judge(&Scene { snapshot, distribution, target, seen: &seen }, &args.waive).after(&context, &rules, &args.waive))
}

async fn fetch(
    assessment: &Assessment,
    live: &Live,
    source: &Source,
    survey: &Survey,
    through: &[Version],
) -> Result<Vec<Release>> {
    let target: Version = artifacts::resolve(source, &assessment.request, survey.distribution).await?;
    let mut hops = route::on_the_way(survey, source, &target, through).await?;
    hops.push(Release::without_artifacts(target));
    artifacts::fetch(live, source, &hops, survey).await
}

/// Without the nodes that have no plan, each of which has a finding that says why.
fn plan(
    distribution: &dyn Distribution,
    snapshot: &Snapshot,
    hops: &[Release],
    choices: &Choices,
    args: &CheckArgs,
) -> Result<(Goal, Vec<Rollout>), String> {
    let from = distribution.control_plane_version(snapshot).ok_or("no API server told its version")?;
    let goal = Goal { choices: choices.clone(), ..Goal::new(from, hops.to_vec(), Vec::new(), Timestamp::now()) };
    let mut suited = snapshot.clone();
    suited.nodes.retain(|name, node| snapshot.host(name).is_some_and(|host| distribution.programs(node, host).is_ok()));
    let rollouts = distribution.rollouts(&goal, &suited, &args.drains.policy()).map_err(|error| error.to_string())?;
    Ok((goal, rollouts))
}

/// OKD's own upgrade needs no SSH, so a host that refit cannot reach is only a gap in the check.
pub async fn on_okd(assessment: &Assessment, live: &Live, policy: &Policy, waivers: &[Waiver]) -> Result<Outcome> {
    let mut snapshot = live.cluster.observe(&[]).await?;
    Observer::new(&Okd).complete(&live.world(), &mut snapshot).await;
    let (snapshot, distribution, target) = (&snapshot, &Okd, &assessment.kubernetes);
    let rehearser = Rehearser { live, distribution, snapshot, policy, work: None, keeps_downloads: false };
    let (seen, signature) =
        futures::join!(rehearser.observe(), rehearsal::okd::signature(&live.cluster, &assessment.request));
    let seen = Observations { signature: Some(signature), ..seen };

    // Where no member answers, it is likelier that refit has misjudged this release's layout.
    let answers = snapshot.etcd.as_ref().is_some_and(|etcd| etcd.answers().next().is_some());
    let rules: &[&str] = if answers { &[refit_diagnose::ETCD_UNHEALTHY] } else { &[] };
    let choices = &Choices::default();
    let context =
        Context { snapshot, distribution, target, on_the_way: &[], choices, release: None, policy, resuming: None };
    Ok(judge(&Scene { snapshot, distribution, target, seen: &seen }, waivers).after(&context, rules, waivers))
}
