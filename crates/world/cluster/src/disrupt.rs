//! Taking a node out of service and putting it back.

use kube::{
    api::PostParams,
    core::{Request as Collection, Status},
};
use refit_engine::world::{Refusal, Write};
use refit_model::{
    node::{CLAIM_ANNOTATION, Node, WAITING_TAINT},
    pod::Pod,
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    api::Api,
    failure::{Failure, unsent, written},
};

pub async fn cordon(api: &Api, node: &Node, claim: &str) -> Write {
    set_claim(api, node, Some(claim), "cordoning").await
}

pub async fn uncordon(api: &Api, node: &Node) -> Write {
    set_claim(api, node, None, "uncordoning").await
}

async fn set_claim(api: &Api, node: &Node, claim: Option<&str>, verb: &str) -> Write {
    let patch =
        json!({"metadata": {"annotations": {CLAIM_ANNOTATION: claim}}, "spec": {"unschedulable": claim.is_some()}});
    let patched = api.patch("/api/v1/nodes", &node.name, &node.revision, patch).await;
    written(patched.map(drop), &format!("{verb} node {}", node.name))
}

/// Taints can only be replaced as a whole list.
pub async fn shun(api: &Api, node: &Node, shunned: bool) -> Write {
    let doing = format!("changing the taints of node {}", node.name);
    let mut taints = match api.get::<Value>("/api/v1/nodes", &node.name).await {
        Ok(current) => current.and_then(|it| it["spec"]["taints"].as_array().cloned()).unwrap_or_default(),
        Err(failure) => return unsent(failure.of_read(&doing)),
    };
    taints.retain(|taint| taint["key"] != WAITING_TAINT);
    taints.extend(shunned.then(|| json!({"key": WAITING_TAINT, "effect": "PreferNoSchedule"})));
    let patched = api.patch("/api/v1/nodes", &node.name, &node.revision, json!({"spec": {"taints": taints}})).await;
    written(patched.map(drop), &doing)
}

pub async fn evict(api: &Api, pods: &str, pod: &Pod, options: &Value) -> Write {
    let doing = format!("evicting pod {}", pod.name);
    // The server consults budgets before the UID. For a successor of the same name it would refuse, or spend a
    // disruption on a pod that then stays.
    match api.get::<Value>(pods, &pod.name.name).await {
        Ok(Some(current)) if current["metadata"]["uid"] == *pod.uid => {}
        Ok(_) => return Write::Done(()),
        Err(failure) => return unsent(failure.of_read(&doing)),
    }
    match post_eviction(api, pods, pod, options).await {
        Ok(_) => Write::Done(()),
        Err(failure) => judge_eviction(&failure, &doing),
    }
}

async fn post_eviction(api: &Api, pods: &str, pod: &Pod, options: &Value) -> Result<IgnoredAny, Failure> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.name.namespace, "name": pod.name.name},
        "deleteOptions": options,
    });
    let (name, body) = (&pod.name.name, eviction.to_string().into_bytes());
    api.call(Collection::new(pods).create_subresource("eviction", name, &PostParams::default(), body)?).await
}

fn judge_eviction(failure: &Failure, doing: &str) -> Write {
    let Failure::Answered(status) = failure else { return failure.of_write(doing) };
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    match status.code {
        404 if failure.is_absent() => Write::Done(()),
        409 if status.message.contains("UID in") => Write::Done(()),
        // Any other conflict is a race lost on the budget's status, or on the pod's.
        409 | 429 => Write::Refused(Refusal::NotNow(cause_of(status))),
        403 if causes.any(|cause| cause.reason == "NamespaceTerminating") => {
            Write::Refused(Refusal::NotNow(cause_of(status)))
        }
        500 if status.message.contains("more than one PodDisruptionBudget") => Write::Refused(Refusal::Denied(
            "more than one disruption budget selects it, which the eviction API does not support; narrow their selectors"
                .to_owned(),
        )),
        _ => failure.of_write(doing),
    }
}

/// The cause names the budget, which the message does not.
fn cause_of(status: &Status) -> String {
    let mut causes = status.details.iter().flat_map(|details| &details.causes).map(|cause| &cause.message);
    causes.find(|message| !message.is_empty()).unwrap_or(&status.message).clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conflict(message: &str) -> Write {
        judge_eviction(&Failure::Answered(Box::new(Status::failure(message, "Conflict").with_code(409))), "evicting")
    }

    #[test]
    fn a_conflict_ends_an_eviction_only_if_it_is_about_the_uid() {
        assert_eq!(conflict("the UID in the precondition (a) does not match the UID in record (b)"), Write::Done(()));
        assert_eq!(conflict("Precondition failed: UID in precondition: a, UID in object meta: b"), Write::Done(()));
        assert!(matches!(conflict("the object has been modified"), Write::Refused(Refusal::NotNow(_))));
    }
}
