//! Follows an update that the cluster runs by itself, and explains a stall.

use std::time::Duration;

use anyhow::{Context, Result};
use refit_diagnose::why::{Verdict, why};
use refit_dumps::Purpose;
use refit_model::{json::name_of, policy::Policy, text::chain};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::request::Asking;
use crate::{
    cli::Output,
    evidence,
    view::{
        self,
        findings::Findings,
        summary::{Ending, Summary},
    },
};

const POOLS: &str = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools";
const LOOK_EVERY: Duration = Duration::from_secs(2);
const EXPLAIN_EVERY: Duration = Duration::from_secs(60);

enum Standing {
    /// With what the cluster says of it, and whether it calls that a failure.
    Going(String, bool),
    Over(Ending),
}

/// It gives up once `why` calls the update stuck, and nothing has moved for the deadline `start`. Otherwise it waits for
/// movement as long as for a gate.
pub async fn follow(
    asking: &Asking<'_>,
    had_begun: bool,
    policy: &Policy,
    output: Option<Output>,
    summary: &mut Summary,
) -> Result<Ending> {
    let (started, patience) = (Instant::now(), policy.deadlines.start.unsigned_abs());
    let (mut said, mut moved, mut answered) = (String::new(), started, started);
    let (mut explained, mut cause) = (None::<Instant>, None);
    loop {
        let (line, is_failing) = match look(asking).await {
            Ok(Standing::Over(Ending::Completed)) if had_begun && said.is_empty() => {
                return Ok(Ending::NothingToDo { version: asking.release.clone() });
            }
            Ok(Standing::Over(ending)) => return Ok(ending),
            Ok(Standing::Going(line, is_failing)) => {
                answered = Instant::now();
                (line, is_failing)
            }
            Err(error) if answered.elapsed() > policy.deadlines.api.unsigned_abs() => {
                return Ok(Ending::Stopped { reason: chain(error.as_ref()) });
            }
            Err(error) => (chain(error.as_ref()), false),
        };
        if line != said {
            view::event(&line);
            (said, moved) = (line, Instant::now());
        }
        let pause = EXPLAIN_EVERY.min(patience);
        if (is_failing || moved.elapsed() >= pause)
            && explained.is_none_or(|last| last.elapsed() >= pause)
            && let Ok((dossier, _)) = Box::pin(evidence::from_cluster(asking.live, true, Purpose::Why)).await
        {
            let mut diagnosis = why(&dossier);
            diagnosis.findings.truncate(usize::from(matches!(diagnosis.verdict, Verdict::Stuck | Verdict::AtRisk)));
            let found = diagnosis.findings.first().map(|it| (it.rule, it.subject.clone()));
            if std::mem::replace(&mut cause, found) != cause {
                view::preamble(output, &Findings(&diagnosis.findings));
            }
            if let Some(finding) = diagnosis.findings.pop().filter(|it| it.blocks() && moved.elapsed() >= patience) {
                let reason = finding.summary.clone();
                summary.findings.insert(0, finding);
                return Ok(Ending::Stuck { reason });
            }
            explained = Some(Instant::now());
        }
        if moved.elapsed() >= policy.deadlines.gate.unsigned_abs() {
            return Ok(Ending::Stuck { reason: format!("nothing has moved for {:#}: {said}", policy.deadlines.gate) });
        }
        sleep(LOOK_EVERY).await;
        summary.seconds = started.elapsed().as_secs().try_into().ok();
    }
}

async fn look(Asking { live, versions, is_okd, target, .. }: &Asking<'_>) -> Result<Standing> {
    let version = versions.read().await?.context("the API server does not serve the ClusterVersion")?;
    let (status, asked) = (&version.status, &version.spec.desired_update);
    if status.desired.version != target.version || ![&*status.desired.image, ""].contains(&&*target.image) {
        // Up to 4.14 OKD refuses while it takes a backup of its own.
        let is_final =
            |text: &str| text.contains(&format!("version={:?}", target.version)) && !text.contains("RecentBackup");
        let refusal = status.conditions.that_is("ReleaseAccepted", false).filter(|it| is_final(&it.message));
        return Ok(match refusal {
            _ if asked.version != target.version => {
                Standing::Over(Ending::Stopped { reason: "someone has changed the request".to_owned() })
            }
            Some(refusal) if status.observed_generation >= version.metadata.generation => {
                Standing::Over(Ending::Refused { reason: refusal.message.clone() })
            }
            _ => Standing::Going(format!("waiting for the cluster to accept {}", target.version), false),
        });
    }

    // OKD calls its version completed while the workers go on.
    let pools = if *is_okd { live.cluster.list(POOLS, None).await? } else { Vec::new() };
    let counts =
        |pool: &Value| ["updatedMachineCount", "machineCount"].map(|key| pool["status"][key].as_u64().unwrap_or(0));
    let behind = pools.iter().filter(|pool| counts(pool)[0] < counts(pool)[1]);
    let (paused, moving): (Vec<_>, Vec<_>) = behind.partition(|pool| pool["spec"]["paused"] == true);
    let shown = |pool: &&Value| {
        let [done, all] = counts(pool);
        format!("pool {} has {done} of {all} nodes updated", name_of(pool))
    };
    if status.history.head().is_some_and(|it| it.is_completed() && it.version == target.version) && moving.is_empty() {
        paused.iter().for_each(|pool| view::warning(&format!("{}, and is paused", shown(pool))));
        return Ok(Standing::Over(Ending::Completed));
    }
    let line = Vec::from_iter(
        status.conditions.get("Progressing").map(|it| it.message.clone()).into_iter().chain(moving.iter().map(shown)),
    )
    .join("; ");
    let is_degraded = moving.iter().any(|pool| pool["status"]["degradedMachineCount"].as_u64() > Some(0));
    Ok(Standing::Going(line, is_degraded || status.conditions.that_is("Failing", true).is_some()))
}
