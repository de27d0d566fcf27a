//! Why a Job fails, in the words of `refit why`.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use refit_diagnose::why::why;
use refit_dumps::{Purpose, Reader};
use refit_engine::world::ReadError;
use refit_model::{
    dossier::{Log, ObjectId},
    finding::{Family, Severity},
    jobs::JobState,
    json::name_of,
    ledger::Ledger,
};
use refit_suc::{Board, Job};
use serde_json::Value;
use tokio::time::Instant;

use crate::operator::Operator;

const AGAIN_AFTER: Duration = Duration::from_secs(15);
/// A shorter value would be found in any text.
const MIN_SECRET_BYTES: usize = 4;
const MIN_TOKEN_BYTES: usize = 8;

#[derive(Default)]
pub struct Causes {
    /// By the Job's UID.
    known: BTreeMap<String, Known>,
}

struct Known {
    of: JobState,
    at: Instant,
    cause: Option<String>,
}

impl Causes {
    /// To the state of each Job in progress that is not simply running.
    pub async fn add_to(&mut self, operator: &Operator<'_>, board: &mut Board, ledger: &Ledger) {
        let mut earlier = std::mem::take(&mut self.known);
        for job in &mut board.jobs {
            let is_in_progress = ledger.slots.get(&job.node).is_some_and(|slot| slot.rollout == job.rollout());
            let is_well =
                matches!(job.state, JobState::Complete(_)) || job.is_running() && job.is_ready && job.failed_pods == 0;
            if is_well || !is_in_progress {
                continue;
            }
            let known = match earlier.remove(&job.uid).filter(|it| it.of == job.state && it.at.elapsed() < AGAIN_AFTER)
            {
                Some(known) => known,
                None => {
                    // The Job's own reason is there in any case.
                    let cause = diagnose(operator, job).await.ok().flatten();
                    Known { of: job.state.clone(), at: Instant::now(), cause }
                }
            };
            known.cause.iter().for_each(|cause| job.add_cause(cause));
            self.known.insert(job.uid.clone(), known);
        }
    }
}

async fn diagnose(operator: &Operator<'_>, job: &Job) -> Result<Option<String>, ReadError> {
    let (cluster, mut reader, now) = (&operator.live.cluster, Reader::new(Purpose::Why), Timestamp::now());
    let selector = format!("batch.kubernetes.io/controller-uid={}", job.uid);
    let mut pods = cluster.list(&operator.in_namespace("api/v1", "pods"), Some(&selector)).await?;
    pods.sort_by_key(|pod| pod["metadata"]["creationTimestamp"].as_str().map(str::to_owned));
    let latest = &pods[pods.len().saturating_sub(2)..];
    let whole = cluster.get(&operator.in_namespace("apis/batch/v1", "jobs"), &job.name).await?;
    whole.iter().for_each(|whole| reader.add_live_object("Job", whole, now));
    let is_about_it = |event: &&Value| {
        let uid = &event["involvedObject"]["uid"];
        *uid == job.uid || latest.iter().any(|pod| pod["metadata"]["uid"] == *uid)
    };
    for event in cluster.list(&operator.in_namespace("api/v1", "events"), None).await?.iter().filter(is_about_it) {
        reader.add_live_object("Event", event, now);
    }
    for pod in latest {
        reader.add_live_object("Pod", pod, now);
        let id = ObjectId::new("Pod", &operator.args.place.namespace, name_of(pod));
        let container = pod["spec"]["containers"][0]["name"].as_str().unwrap_or_default().to_owned();
        if let Ok(text) = cluster.log(&id, &container, false).await {
            reader.add_live_log(
                &format!("log of {id}"),
                Log { about: Some(id), container, ..Log::default() },
                &text,
                now,
            );
        }
    }
    // `why` gives a young pod time, and so ranks it below its Job, which says only that it has given up.
    let is_starting = job.is_running() && job.failed_pods == 0;
    let findings =
        why(&reader.finish()).findings.into_iter().filter(|it| it.severity != Severity::Note || !is_starting);
    let finding = findings.min_by_key(|it| (it.family == Family::Other, it.subject.kind == "Job"));
    let Some(finding) = finding else { return Ok(None) };
    let mut said = format!("{}: {}", finding.rule, finding.summary);
    // It may quote the log, and a script may print what it has been given.
    for name in latest.iter().flat_map(|pod| secrets_of(&pod["spec"])) {
        let secret = cluster.get(&operator.in_namespace("api/v1", "secrets"), name).await?;
        said = without(&secret.unwrap_or_default(), said);
    }
    Ok(Some(said))
}

fn secrets_of(pod: &Value) -> BTreeSet<&str> {
    let container = &pod["containers"][0];
    let places = [
        (&pod["volumes"], "/secret/secretName"),
        (&container["env"], "/valueFrom/secretKeyRef/name"),
        (&container["envFrom"], "/secretRef/name"),
    ];
    let names = places
        .into_iter()
        .flat_map(|(list, path)| list.as_array().into_iter().flatten().filter_map(|it| it.pointer(path)));
    names.filter_map(Value::as_str).collect()
}

/// Hides each value, and within a longer file each word that looks like a token.
fn without(secret: &Value, mut text: String) -> String {
    for data in secret["data"].as_object().into_iter().flat_map(|data| data.values()) {
        let value = BASE64_STANDARD.decode(data.as_str().unwrap_or_default()).unwrap_or_default();
        let value = String::from_utf8_lossy(&value);
        let words = value.split(|c: char| c.is_whitespace() || "\"'=:@".contains(c));
        let tokens = words.filter(|word| word.len() >= MIN_TOKEN_BYTES && word.contains(|c: char| c.is_ascii_digit()));
        for hidden in [value.trim()].into_iter().filter(|it| it.len() >= MIN_SECRET_BYTES).chain(tokens) {
            text = text.replace(hidden, "…");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_tokens_are_hidden_and_a_scripts_plain_words_are_not() {
        let [password, script] =
            ["swordfish\n", "set -x\ncurl -u me:t0ken-of-mine upgrade"].map(|it| BASE64_STANDARD.encode(it));
        let secret = serde_json::json!({"data": {"password": password, "script": script}});
        assert_eq!(without(&secret, "upgrade: swordfish, me:t0ken-of-mine".to_owned()), "upgrade: …, me:…");
    }
}
