//! What a Job, or a pod that pulls its image, says of itself.

use jiff::Timestamp;
use refit_model::jobs::{JobPart, JobState};
use serde_json::Value;

use crate::names::{
    CONTROLLER_LABEL, EDITION_ANNOTATION, NODE_LABEL, PART_LABEL, PLAN_LABEL, hash_label, rollout_name,
};

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    pub uid: String,
    pub plan: String,
    pub node: String,
    pub(crate) hash: String,
    pub(crate) edition: Option<String>,
    pub(crate) part: JobPart,
    /// The old controller has made it.
    pub(crate) is_foreign: bool,
    /// That one creates a Job with no pods, and only then lets it go.
    pub(crate) is_released: bool,
    pub failed_pods: u64,
    pub is_ready: bool,
    pub state: JobState,
}

impl Job {
    /// `None` for one that is neither refit's nor this controller's.
    pub fn read(job: &Value, controller: &str) -> Option<Self> {
        let (metadata, status) = (&job["metadata"], &job["status"]);
        let label = |key: &str| metadata["labels"][key].as_str();
        let (name, plan, node) = (metadata["name"].as_str()?, label(PLAN_LABEL)?, label(NODE_LABEL)?);
        let part = match label(PART_LABEL) {
            Some("prepare") => JobPart::Prepare,
            _ => (label(CONTROLLER_LABEL)? == controller).then_some(JobPart::Apply)?,
        };
        let condition =
            |name| status["conditions"].as_array()?.iter().find(|it| it["type"] == name && it["status"] == "True");
        let since = |it: &Value| text(&it["lastTransitionTime"]).parse::<Timestamp>().unwrap_or_default();
        let failed_pods = status["failed"].as_u64().unwrap_or(0);
        let state = match (condition("Complete"), condition("Failed")) {
            (Some(complete), _) => JobState::Complete(since(complete)),
            (None, Some(failed)) => {
                let (namespace, reason) = (text(&metadata["namespace"]), text(&failed["reason"]));
                let said =
                    format!("Job {namespace}/{name} failed on Node {node}: {reason}: {}", text(&failed["message"]));
                if reason == "PodFailurePolicy" {
                    JobState::CutShort(since(failed), said)
                } else {
                    JobState::Failed(said)
                }
            }
            (None, None) if failed_pods > 0 => JobState::Running(format!("Job {name} is trying again")),
            (None, None) => JobState::Running(format!("Job {name} is running")),
        };
        Some(Self {
            name: name.to_owned(),
            uid: text(&metadata["uid"]).to_owned(),
            plan: plan.to_owned(),
            node: node.to_owned(),
            hash: label(&hash_label(plan))?.to_owned(),
            part,
            edition: metadata["annotations"][EDITION_ANNOTATION].as_str().map(String::from),
            is_foreign: label(PART_LABEL).is_none(),
            is_released: job["spec"]["parallelism"] != 0,
            failed_pods,
            is_ready: status["ready"].as_u64() > Some(0),
            state,
        })
    }

    pub fn rollout(&self) -> String {
        rollout_name(&self.plan, &self.hash)
    }

    /// The label that says that it is done on its node.
    pub fn mark(&self) -> (String, String) {
        (hash_label(&self.plan), self.hash.clone())
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, JobState::Running(_))
    }

    pub fn add_cause(&mut self, cause: &str) {
        if let JobState::Running(said) | JobState::Failed(said) | JobState::CutShort(_, said) = &mut self.state {
            *said = format!("{said}; {cause}");
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pull {
    Going,
    /// The kubelet and the scheduler keep trying.
    Hindered(String),
    /// They do not, so it takes a new pod.
    Refused(String),
    Done,
}

impl Pull {
    /// Its command does not exist. Once the container has failed to start, all that comes before has worked.
    pub fn of(pod: &Value) -> Self {
        let status = &pod["status"];
        let state = &status["containerStatuses"][0]["state"];
        let said = |it: &Value| format!("{}: {}", text(&it["reason"]), text(&it["message"]));
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let has_image = status["containerStatuses"][0]["imageID"].as_str().is_some_and(|id| !id.is_empty());
        match state["waiting"]["reason"].as_str() {
            _ if has_image || status["phase"] == "Succeeded" => Self::Done,
            Some("RunContainerError") => Self::Done,
            _ if state["terminated"]["reason"] == "StartError" => Self::Done,
            _ if status["phase"] == "Failed" => Self::Refused(said(status)),
            Some("ContainerCreating" | "PodInitializing") => Self::Going,
            Some(_) => Self::Hindered(said(&state["waiting"])),
            None => {
                conditions.find(|it| it["reason"] == "Unschedulable").map_or(Self::Going, |it| Self::Hindered(said(it)))
            }
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
