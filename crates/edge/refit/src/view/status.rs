//! What `refit status` shows.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use refit_model::{
    Format, Snapshot, Version,
    backup::{ClusterIdentity, Record},
    control::Control,
    dossier::{Dossier, Object, ObjectId},
    goal::ClusterVersion,
    host::HostError,
    journal::{Journal, StepState},
    ledger::{Failure, Lease, Ledger},
    progress::{NodeProgress, RolloutProgress, Wait},
};
use refit_release::VersionObject;
use serde::Serialize;

use super::page::{Page, Render};

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    format: Format<1>,
    cluster: ClusterIdentity,
    pub state: State,
    /// Where the cluster follows releases, as OKD does.
    release: Option<ReleaseStatus>,
    from: Option<Version>,
    to: Option<Version>,
    /// Whether all this is of a rollback.
    rollback: bool,
    /// The engine at work.
    holder: Option<String>,
    /// How many nodes are at each version.
    kubelets: BTreeMap<Version, usize>,
    rollouts: Vec<RolloutProgress>,
    nodes: Vec<NodeProgress>,
    failures: Vec<Failure>,
    skipped: Vec<String>,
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
    fn new(cluster: ClusterIdentity, state: State) -> Self {
        Self {
            format: Format,
            cluster,
            state,
            release: None,
            from: None,
            to: None,
            rollback: false,
            holder: None,
            kubelets: BTreeMap::new(),
            rollouts: Vec::new(),
            nodes: Vec::new(),
            failures: Vec::new(),
            skipped: Vec::new(),
            backups: Vec::new(),
            api_error: None,
            hosts: Vec::new(),
        }
    }

    pub fn from_cluster(
        cluster: ClusterIdentity,
        nodes: &Snapshot,
        version: Option<ClusterVersion>,
        ledger: Option<Ledger>,
        lease: Option<Lease>,
        now: Timestamp,
    ) -> Self {
        let mut status = Self::new(cluster, State::Idle);
        for (_, kubelet) in nodes.kubelet_versions() {
            *status.kubelets.entry(kubelet.clone()).or_default() += 1;
        }
        let Some(version) = version else { return status };
        let ledger = ledger.filter(|ledger| ledger.goal == version.goal.id).unwrap_or_default();
        let holder = lease.as_ref().and_then(|lease| lease.current_holder(now)).map(str::to_owned);
        let is_held = ledger
            .progress
            .rollouts
            .iter()
            .any(|rollout| matches!(rollout.waiting, Some(Wait::Paused { held_on: Some(_) })));
        Self {
            state: match &holder {
                _ if version.is_complete() => State::Completed,
                _ if version.is_over() => State::Aborted,
                _ if ledger.control == Control::Pause || (is_held && holder.is_some()) => State::Paused,
                Some(_) => State::Upgrading,
                None if ledger.failures.is_empty() => State::Interrupted,
                None => State::Halted,
            },
            to: Some(version.goal.target().clone()),
            rollback: version.goal.undoes.is_some(),
            from: Some(version.goal.from),
            holder,
            rollouts: ledger.progress.rollouts,
            nodes: ledger.progress.nodes,
            failures: ledger.failures,
            skipped: ledger.skipped.into_iter().collect(),
            backups: ledger.backups.into_iter().map(|backup| backup.name).collect(),
            ..status
        }
    }

    /// A release outlasts the upgrade of Kubernetes in it, and leaves that without an engine between its two levels.
    pub fn with_release(self, version: &VersionObject) -> Self {
        let (status, conditions) = (&version.status, &version.status.conditions);
        if status.desired.image.is_empty() {
            return self;
        }
        let release = ReleaseStatus {
            version: status.desired.version.clone(),
            progress: conditions.get("Progressing").map(|it| it.message.clone()).unwrap_or_default(),
            refusal: conditions.that_is("ReleaseAccepted", false).map(|it| it.message.clone()),
        };
        let (state, holder) = match self.state {
            _ if version.is_paused() => (State::Paused, self.holder),
            State::Idle if !status.is_updating() => (State::Completed, None),
            State::Idle | State::Interrupted | State::Completed if status.is_updating() => {
                (State::Upgrading, Some("the cluster's operator".to_owned()))
            }
            state => (state, self.holder),
        };
        Self { release: Some(release), state, holder, ..self }
    }

    /// Also of an upgrade that OpenShift's operators or Rancher's controller are running.
    pub fn from_dossier(cluster: ClusterIdentity, dossier: &Dossier) -> Self {
        let (ledger, field) = dossier.ledger().unzip();
        let now = field.and_then(|field| dossier.now(field.place.source)).unwrap_or_default();
        let status =
            Self::from_cluster(cluster, &dossier.snapshot(), dossier.cluster_version(), ledger, dossier.lease(), now);
        if status.state != State::Idle {
            return status;
        }
        let version = dossier.find(&ObjectId::cluster_version());
        let history = version.map_or(&[][..], |version| version.at("status.history").items());
        let [to, from] = [0, 1].map(|index| history.get(index)?.get("version").text().parse().ok());
        let progress = |pool: &Object| {
            let count = |path| Some(pool.at(path).count()? as usize);
            let (done, total) = (count("status.updatedMachineCount")?, count("status.machineCount")?);
            Some(RolloutProgress { name: format!("pool {}", pool.id.name), done, total, ..Default::default() })
        };
        let rollouts: Vec<_> = dossier.all("MachineConfigPool").filter_map(progress).collect();
        let holder = match () {
            _ if version.is_some_and(|version| version.holds("Progressing")) => "the cluster-version operator",
            _ if rollouts.iter().any(|pool| pool.done < pool.total) => "the machine-config operator",
            _ if dossier.all("Plan").any(|plan| !plan.at("status.applying").items().is_empty()) => {
                "system-upgrade-controller"
            }
            _ => return status,
        };
        Self { state: State::Upgrading, from, to, holder: Some(holder.to_owned()), rollouts, ..status }
    }

    pub fn from_hosts(
        record: &Record,
        journals: BTreeMap<&String, Result<Journal, HostError>>,
        api_error: String,
    ) -> Self {
        let mut hosts = Vec::new();
        for (host, journal) in journals {
            let none = |detail: String| HostStep { host: host.clone(), step: None, state: None, detail };
            let steps = journal.iter().flat_map(|journal| &journal.steps);
            let own: Vec<_> = steps.filter_map(|(id, entry)| Some((record.goal.rollout_of(id)?, entry))).collect();
            if own.is_empty() {
                hosts.push(none(journal.as_ref().map_or_else(ToString::to_string, |_| "not started".to_owned())));
            }
            hosts.extend(own.into_iter().map(|(rollout, entry)| {
                let detail = match entry.state {
                    StepState::Running | StepState::Reverting => entry.activity(),
                    _ => entry.error.clone().unwrap_or_default(),
                };
                HostStep { step: Some(rollout.to_owned()), state: Some(entry.state), ..none(detail) }
            }));
        }
        Self {
            from: Some(record.goal.from.clone()),
            to: Some(record.goal.target().clone()),
            rollback: record.goal.undoes.is_some(),
            backups: record.pinned.clone(),
            api_error: Some(api_error),
            hosts,
            ..Self::new(record.cluster.clone(), State::ApiUnavailable)
        }
    }
}

/// In whole minutes, which is as much as it can tell.
fn about(seconds: u64) -> String {
    format!("{:#}", SignedDuration::from_mins(u32::try_from(seconds.div_ceil(60)).unwrap_or(u32::MAX).into()))
}

impl Render for Status {
    fn render(&self, page: &mut Page) {
        self.cluster.render(page);
        if let Some(release) = &self.release {
            page.field("Release", &release.progress);
            release.refusal.iter().for_each(|refusal| _ = page.field("Refused", refusal));
        }
        if let (Some(from), Some(to)) = (&self.from, &self.to) {
            page.field(if self.rollback { "Rollback" } else { "Upgrade" }, format!("{from} to {to}"));
        }
        let state = match self.state {
            State::Idle => "idle: refit has not upgraded this cluster".to_owned(),
            State::Upgrading => format!("upgrading, run by {}", self.holder.as_deref().unwrap_or_default()),
            State::Interrupted => "interrupted: `refit resume` continues it".to_owned(),
            State::Paused => "paused until `refit resume`".to_owned(),
            State::Aborted => "aborted".to_owned(),
            State::Halted => "halted: mend the cause, then `refit retry`".to_owned(),
            State::Completed => "completed".to_owned(),
            State::ApiUnavailable => self.api_error.clone().unwrap_or_default(),
        };
        page.field("State", state);
        if !self.kubelets.is_empty() {
            let counts: Vec<_> = self.kubelets.iter().map(|(version, count)| format!("{count} at {version}")).collect();
            page.field("Kubelets", counts.join(", "));
        }
        if !self.skipped.is_empty() {
            page.field("Skipped", self.skipped.join(", "));
        }
        for (index, backup) in self.backups.iter().enumerate() {
            page.field(if index == 0 { "Backups" } else { "" }, backup);
        }

        let reason = |wait: &Option<Wait>| wait.as_ref().map(Wait::to_string).unwrap_or_default();
        if !self.rollouts.is_empty() && !matches!(self.state, State::Completed | State::Aborted) {
            let left = |it: &RolloutProgress| it.seconds_left.map(about).unwrap_or_default();
            let rows = self
                .rollouts
                .iter()
                .map(|it| [it.name.clone(), format!("{}/{}", it.done, it.total), left(it), reason(&it.waiting)]);
            page.end().table(["ROLLOUT", "DONE", "TIME LEFT", "NEXT NODE"], rows);
        }
        if !self.nodes.is_empty() {
            let since = |node: &NodeProgress| node.since.strftime("%T UTC").to_string();
            let rows =
                self.nodes.iter().map(|it| [it.node.clone(), it.phase.to_string(), since(it), reason(&it.waiting)]);
            page.end().table(["NODE", "PHASE", "SINCE", "DETAIL"], rows);
        }
        if !self.hosts.is_empty() {
            let state =
                |step: &HostStep| step.state.map(|state| format!("{state:?}").to_lowercase()).unwrap_or_default();
            let rows = self
                .hosts
                .iter()
                .map(|it| [it.host.clone(), it.step.clone().unwrap_or_default(), state(it), it.detail.clone()]);
            page.end().table(["HOST", "STEP", "STATE", "DETAIL"], rows);
        }
        if !self.failures.is_empty() {
            page.end();
            self.failures.iter().for_each(|failure| failure.render(page));
        }
    }
}
