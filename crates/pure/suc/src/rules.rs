//! A Plan that is valid: its spec and refit's annotations, in the scheduler's terms.

use jiff::SignedDuration;
use refit_model::{
    finding::Waiver,
    jobs::{DrainOptions, Removal},
    labels::{Requirement, Selector},
    policy::{DrainPolicy, Unavailable},
    rollout::Disruption,
};
use serde_json::Value;

use crate::{
    Plan,
    names::{CONTROLLER_LABEL, MAX_NAME_CHARS},
    plan::{Drain, LabelSelector},
    settings::switch,
    window::Window,
};

/// A pod's own grace period, as a rule.
const USUAL_GRACE_SECONDS: i64 = 30;

#[derive(Clone, Debug)]
pub struct Rules {
    /// `None` chooses no node.
    pub(crate) nodes: Option<Selector>,
    pub(crate) disruption: Disruption,
    pub(crate) drain: DrainOptions,
    pub(crate) window: Option<Window>,
    pub(crate) delay: SignedDuration,
    pub(crate) after: Vec<String>,
    pub(crate) reboots: Option<u32>,
    pub(crate) settle: Option<SignedDuration>,
    pub(crate) budget: Option<Unavailable>,
    pub(crate) stops_at_closing: bool,
    /// refit's own upgrade does the work, and no Job runs.
    pub is_native: bool,
    pub waivers: Vec<Waiver>,
}

impl Rules {
    pub fn of(plan: &Plan) -> Result<Self, String> {
        let spec = &plan.spec;
        plan.flaw.clone().map_or(Ok(()), Err)?;
        if plan.name().len() > MAX_NAME_CHARS {
            return Err(format!("the name is part of a label, so it may have at most {MAX_NAME_CHARS} characters"));
        }
        if spec.upgrade.image.is_empty() || spec.prepare.as_ref().is_some_and(|prepare| prepare.image.is_empty()) {
            return Err("spec.upgrade and spec.prepare each need an image".to_owned());
        }
        let delay = spec.post_complete_delay.as_deref().map_or(Some(SignedDuration::ZERO), duration);
        let delay = delay.ok_or("spec.postCompleteDelay is no duration, such as 90s")?;
        if delay.is_negative() {
            return Err("spec.postCompleteDelay is negative".to_owned());
        }
        let nodes = spec.node_selector.as_ref().map(selector).transpose();
        let window = spec.window.as_ref().map(Window::of).transpose();
        let list =
            |text: &str| Vec::from_iter(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(String::from));
        let waivers = |text: &str| list(text).iter().map(|it| it.parse().ok()).collect::<Option<Vec<_>>>();
        Ok(Self {
            nodes: nodes.map_err(|cause| format!("spec.nodeSelector is not selectable: {cause}"))?,
            disruption: match (&spec.drain, spec.cordon) {
                (Some(_), _) => Disruption::Drain,
                (None, true) => Disruption::Cordon,
                (None, false) => Disruption::Restart,
            },
            drain: spec.drain.as_ref().map(drain).transpose()?.unwrap_or_default(),
            window: window.map_err(|cause| format!("spec.window is invalid: {cause}"))?,
            delay,
            after: option(plan, "after", "names of Plans", |text| Some(list(text)))?.unwrap_or_default(),
            reboots: option(plan, "reboots", "a number from 1", |text| text.parse().ok().filter(|it| *it > 0))?,
            settle: option(plan, "settle", "a duration, such as 90s", |text| {
                duration(text).filter(|it| !it.is_negative())
            })?,
            budget: option(plan, "max-unavailable", "a number from 1, or a percentage", |text| text.parse().ok())?,
            stops_at_closing: option(plan, "strict-window", "true or false", switch)?.unwrap_or_default(),
            is_native: option(plan, "native", "true or false", switch)?.unwrap_or_default(),
            waivers: option(plan, "waive", "a list of RULE or RULE:SUBJECT", waivers)?.unwrap_or_default(),
        })
    }
}

fn option<T>(plan: &Plan, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, String> {
    let key = format!("refit.dev/{name}");
    let read = |text: &str| parse(text.trim()).ok_or_else(|| format!("the annotation {key} should be {expected}"));
    plan.annotation(&key).map(read).transpose()
}

/// As Go writes them.
pub(crate) fn duration(text: &str) -> Option<SignedDuration> {
    if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() }
}

fn selector(spec: &LabelSelector) -> Result<Selector, String> {
    let equalities = spec.match_labels.iter().map(|(key, value)| Ok(Requirement::equals(key, value)));
    let expressions = spec.match_expressions.iter().map(|it| {
        let requirement = Requirement::new(it.key.clone(), &it.operator, it.values.clone());
        match requirement.ok_or_else(|| format!("{:?} is no operator", it.operator))? {
            Requirement::In { .. } | Requirement::NotIn { .. } if it.values.is_empty() => {
                Err(format!("{} needs values", it.operator))
            }
            Requirement::Exists { .. } | Requirement::DoesNotExist { .. } if !it.values.is_empty() => {
                Err(format!("{} takes no values", it.operator))
            }
            requirement => Ok(requirement),
        }
    });
    equalities.chain(expressions).collect::<Result<_, _>>().map(Selector)
}

fn drain(spec: &Drain) -> Result<DrainOptions, String> {
    if spec.delete_emptydir_data.is_some() && spec.delete_local_data.is_some() {
        return Err("spec.drain cannot specify both deleteEmptydirData and deleteLocalData".to_owned());
    }
    let pods = spec.pod_selector.as_ref().map(selector).transpose();
    let mut pods =
        pods.map_err(|cause| format!("spec.drain.podSelector is not selectable: {cause}"))?.unwrap_or_default();
    pods.0.push(Requirement::DoesNotExist { key: CONTROLLER_LABEL.to_owned() });
    let deadline = match &spec.timeout {
        Value::String(text) => duration(text).ok_or("spec.drain.timeout is no duration, such as 10m")?,
        other => SignedDuration::from_nanos(other.as_i64().unwrap_or(0)),
    };
    let grace = spec.grace_period.and_then(|seconds| u32::try_from(seconds).ok());
    let patience = grace.map_or(USUAL_GRACE_SECONDS, i64::from).saturating_add(spec.skip_wait_for_delete_timeout);
    Ok(DrainOptions {
        policy: DrainPolicy {
            delete_emptydir_data: spec.delete_emptydir_data.or(spec.delete_local_data).unwrap_or(true),
            evict_unowned_pods: spec.force,
        },
        pods,
        objects_to_daemon_sets: spec.ignore_daemon_sets == Some(false),
        // People who write `60` mean seconds. As nanoseconds, it would fail every drain.
        deadline: Some(deadline).filter(|deadline| deadline.as_secs() > 0),
        gives_up_on_terminating: (spec.skip_wait_for_delete_timeout > 0).then(|| SignedDuration::from_secs(patience)),
        removal: Removal { grace_seconds: grace, bypasses_budgets: spec.disable_eviction },
    })
}
