//! What `refit status` shows.

mod reading;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use refit_model::{
    Format, Version,
    backup::ClusterIdentity,
    journal::StepState,
    ledger::Failure,
    progress::{NodeProgress, RolloutProgress, Wait},
};
use serde::Serialize;

use super::page::{Page, Render};

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    format: Format<1>,
    pub cluster: ClusterIdentity,
    pub state: State,
    /// Where the cluster follows releases, as OKD does.
    release: Option<ReleaseStatus>,
    /// The message of the ClusterVersion's condition of that name.
    failing: Option<String>,
    from: Option<Version>,
    to: Option<Version>,
    /// Whether all this is of a rollback.
    rollback: bool,
    /// The engine at work.
    holder: Option<String>,
    /// How many nodes are at each version.
    pub kubelets: BTreeMap<Version, usize>,
    pub rollouts: Vec<RolloutProgress>,
    pub nodes: Vec<NodeProgress>,
    pub failures: Vec<Failure>,
    pub skipped: Vec<String>,
    backups: Vec<String>,
    api_error: Option<String>,
    /// What the hosts' journals say. They are asked only while the API is unavailable.
    hosts: Vec<HostStep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Idle,
    Upgrading,
    Paused,
    /// Unfinished, and no engine is at work.
    Interrupted,
    Halted,
    Completed,
    Aborted,
    ApiUnavailable,
}

#[derive(Clone, PartialEq, Serialize)]
struct ReleaseStatus {
    version: String,
    progress: String,
    refusal: Option<String>,
}

#[derive(Clone, PartialEq, Serialize)]
struct HostStep {
    host: String,
    step: Option<String>,
    state: Option<StepState>,
    detail: String,
}

impl Status {
    /// With their labels.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        if let Some(release) = &self.release {
            facts.push((
                "Release",
                if release.progress.is_empty() { &release.version } else { &release.progress }.clone(),
            ));
            facts.extend(release.refusal.clone().map(|refusal| ("Refused", refusal)));
        }
        if let (Some(from), Some(to)) = (&self.from, &self.to) {
            facts.push((if self.rollback { "Rollback" } else { "Upgrade" }, format!("{from} to {to}")));
        }
        let state = match self.state {
            State::Idle => "idle: no upgrade is under way".to_owned(),
            State::Upgrading => format!("upgrading, run by {}", self.holder.as_deref().unwrap_or_default()),
            State::Interrupted => "interrupted: `refit resume` continues it".to_owned(),
            State::Paused => "paused until `refit resume`".to_owned(),
            State::Aborted => "aborted".to_owned(),
            State::Halted => "halted: mend the cause, then `refit retry`".to_owned(),
            State::Completed => "completed".to_owned(),
            State::ApiUnavailable => self.api_error.clone().unwrap_or_default(),
        };
        let kubelets = Vec::from_iter(self.kubelets.iter().map(|(version, count)| format!("{count} at {version}")));
        facts.extend([
            ("State", state),
            ("Failing", self.failing.clone().unwrap_or_default()),
            ("Kubelets", kubelets.join(", ")),
            ("Skipped", self.skipped.join(", ")),
        ]);
        facts
            .extend(self.backups.iter().enumerate().map(|(at, it)| (if at == 0 { "Backups" } else { "" }, it.clone())));
        facts.retain(|(_, value)| !value.is_empty());
        facts
    }

    /// Changes whenever a diagnosis may.
    pub fn gist(&self) -> (State, usize, bool) {
        (self.state, self.failures.len(), self.failing.is_some())
    }

    pub fn follows_releases(&self) -> bool {
        self.release.is_some()
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, State::Completed | State::Aborted)
    }

    /// Host, step, state and detail.
    pub fn host_rows(&self) -> impl Iterator<Item = [String; 4]> {
        let state = |step: &HostStep| step.state.map(|state| format!("{state:?}").to_lowercase()).unwrap_or_default();
        self.hosts
            .iter()
            .map(move |it| [it.host.clone(), it.step.clone().unwrap_or_default(), state(it), it.detail.clone()])
    }
}

impl Render for Status {
    fn render(&self, page: &mut Page) {
        self.cluster.render(page);
        for (label, value) in self.facts() {
            page.field(label, value);
        }
        if !self.rollouts.is_empty() && !self.is_over() {
            let rows = self
                .rollouts
                .iter()
                .map(|it| [it.name.clone(), format!("{}/{}", it.done, it.total), time_left(it), reason(&it.waiting)]);
            page.end().table(["ROLLOUT", "DONE", "TIME LEFT", "NEXT NODE"], rows);
        }
        if !self.nodes.is_empty() {
            let since = |node: &NodeProgress| node.since.strftime("%T UTC").to_string();
            let rows =
                self.nodes.iter().map(|it| [it.node.clone(), it.phase.to_string(), since(it), reason(&it.waiting)]);
            page.end().table(["NODE", "PHASE", "SINCE", "DETAIL"], rows);
        }
        if !self.hosts.is_empty() {
            page.end().table(["HOST", "STEP", "STATE", "DETAIL"], self.host_rows());
        }
        if !self.failures.is_empty() {
            page.end();
            self.failures.iter().for_each(|failure| failure.render(page));
        }
    }
}

/// In whole minutes, which is as much as it can tell.
pub fn time_left(rollout: &RolloutProgress) -> String {
    let minutes = rollout.seconds_left.map(|seconds| u32::try_from(seconds.div_ceil(60)).unwrap_or(u32::MAX));
    minutes.map(|minutes| format!("{:#}", SignedDuration::from_mins(minutes.into()))).unwrap_or_default()
}

pub fn reason(wait: &Option<Wait>) -> String {
    wait.as_ref().map(Wait::to_string).unwrap_or_default()
}
