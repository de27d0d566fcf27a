//! Asks `why` about a release that waits.

use std::time::Duration;

use refit_diagnose::why::why;
use refit_dumps::Purpose;
use refit_model::finding::Finding;
use refit_release::{Cause, Report};
use tokio::time::Instant;

use crate::{evidence, live::Live};

/// Most waits end sooner, and need no look at the whole cluster.
const FIRST_AFTER: Duration = Duration::from_secs(5);
const AGAIN_AFTER: Duration = Duration::from_secs(10);
/// In a large cluster a look is costly, so the pause after it is this many times as long.
const REST_FACTOR: u32 = 20;

#[derive(Default)]
pub struct Inquiry(Option<Wait>);

struct Wait {
    /// The release, and what it waits for.
    subject: (String, Vec<String>),
    since: Instant,
    due: Instant,
    findings: Vec<Finding>,
}

impl Inquiry {
    /// Adds the cause, and whether the wait is a long one. The work on nodes explains itself.
    pub async fn complete(&mut self, live: &Live, report: &mut Report) {
        let awaited = Vec::from_iter(report.awaited.iter().filter(|it| it.subject.is_some()).map(|it| it.name.clone()));
        let (subject, now) = ((report.version.clone(), awaited), Instant::now());
        self.0.take_if(|wait| wait.subject != subject);
        if subject.1.is_empty() {
            return;
        }
        let wait = self.0.get_or_insert(Wait { subject, since: now, due: now + FIRST_AFTER, findings: Vec::new() });
        if now >= wait.due {
            // Without the API there is nothing new to say.
            if let Ok((dossier, _)) = Box::pin(evidence::from_cluster(live, false, Purpose::Why)).await {
                wait.findings = why(&dossier).findings;
            }
            wait.due = Instant::now() + AGAIN_AFTER.max(now.elapsed() * REST_FACTOR);
        }
        report.cause = Cause::among(&wait.findings, &report.awaited);
        report.is_slow = wait.since.elapsed() > Duration::from_mins(Report::SLOW_AFTER_MINUTES);
    }
}
