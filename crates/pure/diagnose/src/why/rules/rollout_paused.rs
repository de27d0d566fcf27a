use refit_model::{
    control::Control,
    dossier::{Doc, Object, ObjectId},
    finding::{Family, Severity},
};

use crate::why::{
    case::Case,
    clue::Clue,
    motion::{Motion, is_updating},
    remedy::{run, say},
    rule::{BLANK, Cause, Strength},
};

/// The old controller's words.
const OUTSIDE_WINDOW: &str = "is not within configured window";

pub(super) static CAUSE: Cause = Cause {
    name: "rollout-paused",
    family: Family::Paused,
    about: "Someone paused a pool, a Deployment, a cluster or refit's own upgrade, or a Plan is outside its window. \
        Nothing is broken, and nothing will move until it is resumed.",
    headlines: &["the rollout is paused"],
    certain: &[
        "is paused",
        "was paused",
        "has been paused",
        "pool is paused",
        "pool * is paused",
        "pools are paused",
        "Reconciliation is paused",
        "cluster is paused",
        OUTSIDE_WINDOW,
        "deployment is paused",
        "DeploymentPaused",
        "Waiting for start of Spec.Window",
        "plan.upgrade.cattle.io/*=disabled",
        "plan.upgrade.cattle.io/*: disabled",
    ],
    likely: &["paused: true", "paused:true", "Pausing", "[upgrade/pre-upgrade : Confirm node upgrade]"],
    culprit: "pool",
    inspect,
    remedies: &[
        run("resume the pool", r#"kubectl patch machineconfigpool {pool} --type=merge -p '{"spec":{"paused":false}}'"#)
            .undo(r#"kubectl patch machineconfigpool {pool} --type=merge -p '{"spec":{"paused":true}}'"#)
            .disruptive(),
        run("go on with the upgrade", "refit resume").undo("refit pause").only_with("refit").disruptive(),
        say("find out who paused it, and why, before you resume"),
    ],
    ..BLANK
};

fn inspect(case: &Case<'_>) -> Vec<Clue> {
    let paused = case.dossier.objects.values().filter(|object| object.at("spec.paused").is_true());
    let paused = paused
        .filter(|object| !object.is("Deployment") || case.is_chosen(&object.doc))
        .map(|object| of_object(case, object));
    paused.chain(of_plans(case)).chain(of_refit(case)).collect()
}

fn of_object(case: &Case<'_>, object: &Object) -> Clue {
    let (wanted, current) = (object.at("spec.configuration.name"), object.at("status.configuration.name"));
    let is_behind = wanted.exists() && current.exists() && wanted.text() != current.text()
        || object.condition("Updated").is_some_and(|it| !it.holds());
    // The version's own update ends without the workers.
    let can_wait = object.id.name != "master" && case.version().is_some_and(is_updating);
    let severity = match case.motion {
        _ if is_behind && !can_wait => Severity::Blocker,
        Motion::Still if !case.is_chosen(&object.doc) => Severity::Note,
        _ => Severity::Warning,
    };
    let will = if is_behind { "has an update that it does not apply" } else { "will not follow an update" };
    Clue { severity, ..case.clue(&CAUSE, Strength::Certain, object, Doc::absent()) }
        .saying(format!("{} {will}", object.id))
        .citing(case.cite_field(object.at("spec"), "paused"))
}

fn of_plans(case: &Case<'_>) -> impl Iterator<Item = Clue> {
    case.all("Plan").filter_map(|plan| {
        let waiting = plan.condition("Complete").filter(|complete| complete.reason() == "Waiting")?;
        // refit gives that reason to any wait, and the old controller only to this one.
        let message = waiting.message().text();
        let is_of_window = [OUTSIDE_WINDOW, "the next window opens"].iter().any(|it| message.contains(it));
        (message.is_empty() || is_of_window).then_some(())?;
        let clue = case
            .clue(&CAUSE, Strength::Certain, plan, Doc::absent())
            .saying(format!("{} is outside its window", plan.id));
        Some(clue.citing(case.cite(waiting.message().or(waiting.status()), waiting.message().text())))
    })
}

fn of_refit(case: &Case<'_>) -> Option<Clue> {
    let version = case.dossier.cluster_version().filter(|version| !version.is_over())?;
    let (ledger, field) = case.dossier.ledger()?;
    let now = case.dossier.now(field.place.source)?;
    let is_running = case.dossier.lease().is_some_and(|lease| lease.current_holder(now).is_some());
    // A release leaves its upgrade without an engine between the control plane's level and the nodes'.
    let is_a_releases = version.goal.is_operators && case.dossier.own_status()?.get("release").exists();
    let fact = match ledger.control {
        Control::Pause => "was paused",
        _ if !is_running && !is_a_releases && ledger.failures.is_empty() => {
            "was interrupted, and no refit is running it"
        }
        _ => return None,
    };
    let fact = format!("the upgrade to {} {fact}", version.goal.target());
    let clue = Clue::new(&CAUSE, Strength::Likely, Severity::Blocker, vec![ObjectId::cluster_version()]);
    Some(clue.noting("refit").citing(case.cite(field, &fact)).saying(fact))
}
