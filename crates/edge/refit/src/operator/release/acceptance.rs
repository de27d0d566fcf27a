//! Whether a release is taken up. Until it is, nothing but the condition ReleaseAccepted changes.

use anyhow::{Context, Result};
use jiff::Timestamp;
use refit_cluster::Rejection;
use refit_diagnose::api::foresee;
use refit_engine::world::Cluster;
use refit_model::{
    Format, Version,
    goal::{ClusterVersion, Goal},
    history::{Accepted, Update},
    text::some_of,
};
use refit_release::{Intent, Objection, Part, Payload, Request, VersionObject, judge};

use super::{apply::Applier, source};
use crate::{
    evidence,
    operator::{Operator, upgrade::blockers_in},
};

const CONDITION: &str = "ReleaseAccepted";

struct Fit {
    digest: String,
    payload: Payload,
    verified: bool,
    risks: Vec<String>,
}

/// The digest and the payload, if it has been accepted.
pub async fn consider(
    operator: &Operator<'_>,
    version: &VersionObject,
    request: &Request,
    upgradeable: Option<&Objection>,
) -> Result<Option<(String, Payload)>> {
    let (versions, subject) = (operator.versions(), format!("version={:?} image={:?}", request.version, request.image));
    let say = async |holds, reason: &str, message: &str| {
        versions.amend(|it| it.status.conditions.set(CONDITION, holds, reason, message, Timestamp::now())).await
    };
    // A refusal stands while it is looked at again.
    if version.status.conditions.that_is(CONDITION, false).is_none_or(|it| !it.message.contains(&subject)) {
        say(None, "RetrievePayload", &format!("Retrieving and verifying payload {subject}")).await?;
    }
    let Fit { digest, payload, verified, risks } = match examine(operator, version, request, upgradeable).await? {
        Ok(fit) => fit,
        Err((reason, failure)) => {
            let message = match reason {
                "RetrievePayload" => format!("Retrieving payload failed {subject} failure={failure}"),
                "LoadPayload" => format!("Loading payload failed {subject} failure={failure}"),
                "VerifyPayloadVersion" => format!("Verifying payload failed {subject} failure={failure}"),
                _ => format!("Preconditions failed for payload loaded {subject}: {failure}"),
            };
            let before = say(Some(false), reason, &message).await?;
            if before.status.conditions.that_is(CONDITION, false).is_none_or(|it| it.reason != reason) {
                operator.notices.of_version(version, true, "ReleaseRefused", message);
            }
            return Ok(None);
        }
    };

    let (metadata, now) = (&payload.metadata, Timestamp::now());
    let accepted = Accepted {
        format: Format,
        version: metadata.version.clone(),
        image: request.image.clone(),
        digest: digest.clone(),
        kubernetes: metadata.kubernetes(),
        level: payload.levels().first().copied().unwrap_or_default(),
    };
    let (image, accepted_risks) = (request.image.clone(), risks.join("\n"));
    let update = Update { image, verified, accepted_risks, ..Update::begun(metadata.version.clone(), now) };
    // A person may have thought again meanwhile.
    let is_still_asked = |it: &VersionObject| it.wish() == version.wish();
    let accept = |it: &mut VersionObject| {
        if is_still_asked(it) {
            it.status.accept(accepted.clone(), metadata.url().cloned(), update.clone(), now);
        }
    };
    if !is_still_asked(&versions.amend(accept).await?) {
        return Ok(None);
    }
    operator.notices.of_version(version, false, "ReleaseAccepted", format!("working towards {}", metadata.version));
    Ok(Some((digest, payload)))
}

/// A refusal is the condition's reason, and the failure.
async fn examine(
    operator: &Operator<'_>,
    version: &VersionObject,
    request: &Request,
    upgradeable: Option<&Objection>,
) -> Result<Result<Fit, (&'static str, String)>> {
    macro_rules! or_refuse {
        ($reason:literal, $outcome:expr) => {
            match $outcome {
                Ok(value) => value,
                Err(failure) => return Ok(Err(($reason, failure.to_string()))),
            }
        };
    }
    let bundle = or_refuse!("RetrievePayload", source::fetch(operator, &request.image).await);
    let verified = or_refuse!("RetrievePayload", source::verify(operator, &bundle).await?);
    let payload = or_refuse!("LoadPayload", Payload::read(&bundle.files));
    let target = &payload.metadata.version;
    if ![target, ""].contains(&&*request.version) {
        let failure =
            format!("release image version {target} does not match the expected upstream version {}", request.version);
        return Ok(Err(("VerifyPayloadVersion", failure)));
    }

    let mut risks = or_refuse!("PreconditionChecks", judge(&version.status, target, upgradeable, request.force));
    let new_minor =
        or_refuse!("PreconditionChecks", check_kubernetes(operator, version, payload.metadata.kubernetes()).await?);
    let (refused, untried) = dry_run(operator, version, &payload, new_minor).await?;
    if !refused.is_empty() {
        let failure = format!("Precondition \"DryRun\" failed because of \"ObjectsRefused\": {}", some_of(&refused));
        if !request.force {
            return Ok(Err(("PreconditionChecks", failure)));
        }
        risks.push(format!("Forced through blocking failures: {failure}"));
    }
    risks.extend((!untried.is_empty()).then(|| format!("The dry run could not tell: {}", some_of(&untried))));
    Ok(Ok(Fit { digest: bundle.digest, payload, verified, risks }))
}

/// Whether it brings a new minor. The hosts are rehearsed on later, before the first is touched.
async fn check_kubernetes(
    operator: &Operator<'_>,
    version: &VersionObject,
    target: Option<Version>,
) -> Result<Result<bool, String>> {
    let live = operator.live;
    let snapshot = live.cluster.observe(&[]).await?;
    let under_way = live.load::<ClusterVersion>().await?.filter(|it| !it.is_over()).map(|it| it.goal);
    let refuse = |fault: String| Err(format!("Precondition \"Kubernetes\" failed because of \"Blocked\": {fault}"));
    let has_minor = |goal: &&Goal| target.as_ref().is_some_and(|it| it.minors_ahead_of(goal.target()) == 0);
    if let Some(goal) = under_way.as_ref().filter(|goal| !goal.is_operators || !has_minor(goal)) {
        let going = goal.target();
        return Ok(refuse(format!(
            "the upgrade to {going} is under way; finish or abort it, or name that minor in the release"
        )));
    }
    let Some(target) = &target else { return Ok(Ok(false)) };
    let kubelets = snapshot.nodes.values().filter(|it| !it.is_windows()).filter_map(|it| it.kubelet.as_ref());
    let Some(newest) = kubelets.chain(under_way.as_ref().map(|goal| goal.target())).max() else { return Ok(Ok(false)) };
    let ahead = target.minors_ahead_of(newest);
    let fault = match &under_way {
        _ if target.flavor() != newest.flavor() => {
            Some(format!("it is for {}, and the cluster runs {newest}", target.flavor()))
        }
        _ if !(0..=1).contains(&ahead) => {
            Some(format!("it has {target}, which is neither the minor of {newest} nor the next"))
        }
        None if !Part::Nodes.unfinished(target, &snapshot, &Default::default()).is_empty() => {
            let dossier = evidence::for_check(&live.cluster).await.context("cannot read the cluster for the checks")?;
            let waivers = [version.waivers(), operator.args.waive.clone()].concat();
            blockers_in(&foresee(&dossier, target, &operator.args.policy.policy(), &waivers)?)
        }
        _ => None,
    };
    Ok(fault.map_or(Ok(ahead > 0), refuse))
}

/// What the cluster refuses, and what it cannot judge yet.
async fn dry_run(
    operator: &Operator<'_>,
    version: &VersionObject,
    payload: &Payload,
    new_minor: bool,
) -> Result<(Vec<String>, Vec<String>)> {
    let (applier, mut refused, mut untried) = (Applier::new(operator.versions()), Vec::new(), Vec::new());
    let mut new = Vec::new();
    for definition in payload.manifests().filter(|it| it.is_definition() && it.intent != Intent::Delete) {
        new.extend(applier.is_new(definition).await.then_some(&definition.id));
    }
    for manifest in payload.manifests().filter(|it| it.intent != Intent::Delete && !version.spec.leaves_alone(it)) {
        let mut outcome = applier.try_out(manifest, &payload.metadata.version).await;
        if outcome.as_ref().is_err_and(Rejection::is_passing) {
            // This ends the dry run if the API itself is away.
            operator.versions().read().await?;
            outcome = applier.try_out(manifest, &payload.metadata.version).await;
        }
        let Err(rejection) = outcome else { continue };
        let is_unknown =
            rejection.reason == Rejection::TYPE_MISSING || rejection.message.contains("not declared in schema");
        let told = format!("{} in {}: {}", manifest.id, manifest.file, rejection.message);
        match rejection.reason {
            _ if payload.may_cure(manifest, &rejection.message, |it| new.contains(&&it.id)) => {}
            _ if is_unknown && new_minor && manifest.level() > Part::ControlPlane.level() => untried.push(told),
            // The release may be the very fix for a webhook, or an aggregated API, that is down.
            reason if reason == Rejection::CLUSTER_ERROR || rejection.is_passing() => untried.push(told),
            _ => refused.push(told),
        }
    }
    Ok((refused, untried))
}
