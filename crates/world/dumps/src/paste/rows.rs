//! From a row of a table to as much of the object as it shows, under the API's field names.

use refit_model::dossier::{Doc, ObjectId, Place, time::age};
use serde_json::{Value as Json, json};

use crate::kinds;

pub struct Row<'a> {
    pub cells: Vec<(&'a str, &'a str)>,
    pub place: Place,
}

impl Row<'_> {
    fn get(&self, column: &str) -> &str {
        let cell = self.cells.iter().find(|(name, _)| *name == column).map_or("", |(_, cell)| cell);
        if matches!(cell, "<none>" | "N/A" | "<unknown>") { "" } else { cell }
    }

    /// Without "(5m ago)" and the like.
    fn word(&self, column: &str) -> &str {
        self.get(column).split_whitespace().next().unwrap_or_default()
    }

    fn condition(&self, column: &str, name: &str) -> Option<Json> {
        let status = ["True", "False", "Unknown"].into_iter().find(|it| it.eq_ignore_ascii_case(self.get(column)))?;
        Some(json!({"type": name, "status": status}))
    }
}

/// Which kind has these columns. Many kinds have just those that nodes had in old releases.
pub fn kind(has: &dyn Fn(&str) -> bool, may_be_nodes: bool) -> Option<&'static str> {
    const KINDS: [(&[&str], &str); 11] = [
        (&["TYPE", "REASON", "MESSAGE"], "Event"),
        (&["READY", "STATUS", "RESTARTS"], "Pod"),
        (&["AVAILABLE", "PROGRESSING", "DEGRADED"], "ClusterOperator"),
        (&["AVAILABLE", "PROGRESSING", "STATUS"], "ClusterVersion"),
        (&["UPDATED", "UPDATING"], "MachineConfigPool"),
        (&["ALLOWED DISRUPTIONS"], "PodDisruptionBudget"),
        (&["DESIRED", "UP-TO-DATE", "READY"], "DaemonSet"),
        (&["READY", "UP-TO-DATE"], "Deployment"),
        (&["REQUESTOR", "CONDITION"], "CertificateSigningRequest"),
        (&["IMAGE", "CHANNEL"], "Plan"),
        (&["STATUS", "ROLES"], "Node"),
    ];
    // `describe` has a table of conditions with the columns of events and one more.
    let is_conditions = has("TYPE") && has("STATUS");
    KINDS
        .into_iter()
        .find(|(columns, _)| !is_conditions && columns.iter().all(|it| has(it)))
        .map(|(_, kind)| kind)
        .or((may_be_nodes && has("NAME") && has("STATUS") && has("AGE")).then_some("Node"))
}

pub fn fraction(text: &str) -> Option<(u32, u32)> {
    let (part, whole) = text.split_once('/')?;
    Some((part.parse().ok()?, whole.parse().ok()?))
}

/// `None` if the cells are not what such a row has.
pub fn object(kind: &str, row: &Row<'_>, namespace: &str, about: Option<&ObjectId>) -> Option<(ObjectId, Doc)> {
    let namespace = Some(row.get("NAMESPACE")).filter(|it| !it.is_empty()).unwrap_or(namespace);
    let fields = match kind {
        "Event" => event(row, namespace, about)?,
        "Pod" => pod(row)?,
        "Node" => node(row)?,
        "ClusterOperator" => operator(row)?,
        "ClusterVersion" => version(row)?,
        "MachineConfigPool" => pool(row)?,
        "PodDisruptionBudget" => {
            json!({"status": {"disruptionsAllowed": row.get("ALLOWED DISRUPTIONS").parse::<u32>().ok()?}})
        }
        "DaemonSet" => {
            json!({"status": {"desiredNumberScheduled": row.get("DESIRED").parse::<u32>().ok()?, "numberReady": row.get("READY")}})
        }
        "Deployment" => fraction(row.get("READY"))
            .map(|(ready, all)| json!({"spec": {"replicas": all}, "status": {"readyReplicas": ready}}))?,
        "CertificateSigningRequest" => request(row)?,
        _ => plan(row)?,
    };
    let name = row.get("NAME").rsplit('/').next().unwrap_or_default();
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte));
    let mut doc = Doc::from_json(&fields, row.place);
    doc.put("metadata.creationTimestamp", row.word("AGE"), row.place);
    for (key, value) in row.get("LABELS").split(',').filter_map(|label| label.split_once('=')) {
        *doc.slot("metadata.labels").entry(key) = Doc::of(value, row.place);
    }
    let is_namespaced = crate::kinds::is_namespaced(kind);
    (is_name || kind == "Event").then(|| (ObjectId::new(kind, if is_namespaced { namespace } else { "" }, name), doc))
}

fn event(row: &Row<'_>, namespace: &str, about: Option<&ObjectId>) -> Option<Json> {
    let kind = ["Warning", "Normal"].into_iter().find(|kind| *kind == row.get("TYPE"))?;
    let when = [row.word("LAST SEEN"), row.word("AGE")].concat();
    (when.is_empty() || when.starts_with('<') || age(&when).is_some()).then_some(())?;
    let named = row
        .get("OBJECT")
        .split_once('/')
        .map(|(kind, name)| ObjectId::new(kinds::named(kind).unwrap_or(kind), namespace, name));
    let message = Some(row.get("MESSAGE")).filter(|message| !message.is_empty())?;
    Some(
        json!({"type": kind, "reason": row.get("REASON"), "message": message, "lastTimestamp": when, "involvedObject": named.as_ref().or(about)}),
    )
}

fn pod(row: &Row<'_>) -> Option<Json> {
    let (ready, all) = fraction(row.get("READY"))?;
    let restarts: u32 = row.word("RESTARTS").parse().ok()?;
    let shown = Some(row.get("STATUS")).filter(|status| status.starts_with(char::is_uppercase))?;
    let (status, is_init) = shown.strip_prefix("Init:").map_or((shown, false), |status| (status, true));
    let has_ended = ["Error", "OOMKilled", "ContainerCannotRun", "StartError", "DeadlineExceeded"].contains(&status)
        || status.starts_with("ExitCode:");
    let (phase, state) = match status {
        "Running" | "Terminating" | "NotReady" => ("Running", json!({"running": {}})),
        "Completed" | "Succeeded" => ("Succeeded", Json::Null),
        "Pending" => ("Pending", Json::Null),
        "Unknown" | "NodeLost" | "ContainerStatusUnknown" => ("Unknown", Json::Null),
        "Evicted" | "NodeAffinity" | "Shutdown" | "Terminated" => ("Failed", Json::Null),
        _ if has_ended => (if restarts == 0 { "Failed" } else { "Running" }, json!({"terminated": {"reason": status}})),
        _ => (if is_init || restarts == 0 { "Pending" } else { "Running" }, json!({"waiting": {"reason": status}})),
    };
    // "7 (21s ago)"
    let ago = row.get("RESTARTS").split(['(', ' ']).nth(2).filter(|ago| age(ago).is_some_and(|age| age.as_mins() < 10));
    let last = ago.filter(|_| restarts > 2).map(|ago| json!({"terminated": {"finishedAt": ago}}));
    let container = json!({"ready": ready == all, "restartCount": restarts, "state": state, "lastState": last});
    Some(json!({
        "metadata": {"deletionTimestamp": (status == "Terminating").then_some("")},
        "spec": {"nodeName": Some(row.word("NODE")).filter(|name| !name.is_empty())},
        "status": {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": if ready == all { "True" } else { "False" }}],
            "containerStatuses": (!state.is_null()).then_some([container]),
        },
    }))
}

fn node(row: &Row<'_>) -> Option<Json> {
    let mut states = row.get("STATUS").split(',');
    let ready = match states.next()? {
        "Ready" => "True",
        "NotReady" | "Unknown" => "False",
        _ => return None,
    };
    let roles = row.get("ROLES").split(',').filter(|role| !role.is_empty());
    Some(json!({
        "metadata": {"labels": roles.map(|role| (format!("node-role.kubernetes.io/{role}"), "true")).collect::<Json>()},
        "spec": {"unschedulable": states.any(|state| state == "SchedulingDisabled")},
        "status": {"conditions": [{"type": "Ready", "status": ready}], "nodeInfo": {"kubeletVersion": row.word("VERSION")}},
    }))
}

/// The table has the time of `Available`, and the message of the worst condition.
fn operator(row: &Row<'_>) -> Option<Json> {
    let mut conditions = [
        row.condition("AVAILABLE", "Available")?,
        row.condition("DEGRADED", "Degraded")?,
        row.condition("PROGRESSING", "Progressing")?,
    ];
    conditions[0]["lastTransitionTime"] = row.word("SINCE").into();
    let mut worst =
        conditions.iter_mut().zip(["False", "True", "True"]).filter(|(condition, bad)| condition["status"] == *bad);
    if let Some((condition, _)) = worst.next() {
        condition["message"] = row.get("MESSAGE").into();
    }
    let versions =
        Some(row.get("VERSION")).filter(|it| !it.is_empty()).map(|it| [json!({"name": "operator", "version": it})]);
    Some(json!({"status": {"conditions": conditions, "versions": versions}}))
}

fn version(row: &Row<'_>) -> Option<Json> {
    let mut progressing =
        row.condition("PROGRESSING", "Progressing").filter(|_| row.get("NAME").ends_with("version"))?;
    progressing["lastTransitionTime"] = row.word("SINCE").into();
    progressing["message"] = row.get("STATUS").into();
    let target = ["Working towards ", "Unable to apply "]
        .iter()
        .find_map(|lead| row.get("STATUS").strip_prefix(lead)?.split([':', ' ']).next());
    let history: Vec<_> =
        target.into_iter().chain([row.get("VERSION")]).map(|version| json!({"version": version})).collect();
    Some(json!({"status": {"conditions": [row.condition("AVAILABLE", "Available")?, progressing], "history": history}}))
}

fn pool(row: &Row<'_>) -> Option<Json> {
    let conditions = [
        row.condition("UPDATED", "Updated")?,
        row.condition("UPDATING", "Updating")?,
        row.condition("DEGRADED", "Degraded")?,
    ];
    let (all, updated) = (row.get("MACHINECOUNT"), row.get("UPDATEDMACHINECOUNT"));
    Some(json!({"status": {"conditions": conditions, "machineCount": all, "updatedMachineCount": updated}}))
}

fn request(row: &Row<'_>) -> Option<Json> {
    let state = ["Pending", "Approved", "Denied"].into_iter().find(|state| row.get("CONDITION").starts_with(state))?;
    let conditions = (state != "Pending").then(|| [json!({"type": state, "status": "True"})]);
    Some(
        json!({"spec": {"username": row.get("REQUESTOR"), "signerName": row.get("SIGNERNAME")}, "status": {"conditions": conditions}}),
    )
}

fn plan(row: &Row<'_>) -> Option<Json> {
    let image = Some(row.get("IMAGE")).filter(|image| image.contains('/') && !image.contains(' '))?;
    let status = row.condition("COMPLETE", "Complete").map(|mut complete| {
        let message = row.get("MESSAGE");
        complete["message"] = message.into();
        complete["reason"] = if message.contains("window") {
            "Waiting"
        } else if message.is_empty() {
            ""
        } else {
            "JobFailed"
        }
        .into();
        json!({"conditions": [complete]})
    });
    Some(json!({"spec": {"upgrade": {"image": image}, "version": row.get("VERSION")}, "status": status}))
}
