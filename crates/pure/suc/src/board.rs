//! All Plans at one moment, and the rollouts that they make.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use refit_model::{
    Digest, Flavor, Snapshot, Version,
    jobs::{JobPart, Jobs, NodeJobs},
    ledger::Ledger,
    node::Node,
    policy::Unavailable,
    rollout::{Disruption, Proof, Rollout, Target},
    step::Step,
    version::VersionRequest,
};

use crate::{
    Job, Latest, Maker, Plan, Rules, Settings,
    names::{DISABLED, HOSTNAME_LABEL, hash_label, rollout_name, rollout_of, tagged},
};

pub(crate) const OUTSIDE_WINDOW: &str = "current time is not within configured window";
/// Outlasts `shutdown -r +1`.
const WAIT_FOR_A_REBOOT: SignedDuration = SignedDuration::from_secs(90);

pub struct Entry {
    pub plan: Plan,
    pub rules: Result<Rules, String>,
    /// It stays in force while a channel does not answer.
    pub latest: Option<Latest>,
    /// Why it is missing, or may be out of date.
    pub unresolved: Option<String>,
    /// What its checks have found.
    pub blocker: Option<String>,
    /// Its nodes have been following one another, which a window's end does not stop.
    pub has_begun: bool,
}

#[derive(Default)]
pub struct Board {
    /// By name.
    pub entries: BTreeMap<String, Entry>,
    pub jobs: Vec<Job>,
}

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub snapshot: &'a Snapshot,
    pub ledger: &'a Ledger,
    pub now: Timestamp,
}

impl Entry {
    pub fn rollout_name(&self) -> Option<String> {
        Some(rollout_name(self.plan.name(), &self.latest.as_ref()?.hash))
    }

    /// Changes with anything by which a person would ask for another try.
    pub fn edition(&self) -> String {
        let metadata = &self.plan.metadata;
        let own = Vec::from_iter(metadata.annotations.iter().filter(|(key, _)| key.starts_with("refit.dev/")));
        Digest::of(format!("{} {} {:?} {own:?}", metadata.uid, metadata.generation, self.rollout_name()).as_bytes())
            .short()
    }

    /// The release that it installs, if it runs one of the stock images.
    pub fn stock_release(&self) -> Option<Version> {
        let version = &self.latest.as_ref()?.version;
        let image = tagged(&self.plan.spec.upgrade.image, version);
        let name = image.split('@').next()?.rsplit('/').next()?;
        let (name, tag) = name.split_once(':').unwrap_or((name, version));
        let release = tag.parse::<VersionRequest>().ok()?.exact()?.clone();
        (release.flavor() != Flavor::Kubernetes && name == format!("{}-upgrade", release.flavor().program()))
            .then_some(release)
    }

    /// Its version as one of Kubernetes, for refit's own upgrade.
    pub fn release(&self) -> Option<Version> {
        self.stock_release().or_else(|| self.latest.as_ref()?.version.parse::<VersionRequest>().ok()?.exact().cloned())
    }

    pub fn is_native(&self) -> bool {
        self.rules.as_ref().is_ok_and(|rules| rules.is_native)
    }

    pub fn chosen<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Node> {
        let Some(selector) = self.rules.as_ref().ok().and_then(|rules| rules.nodes.as_ref()) else { return Vec::new() };
        let nodes = snapshot.nodes.values().map(AsRef::as_ref);
        nodes.filter(|node| node.labels.get(HOSTNAME_LABEL).is_some() && selector.matches(&node.labels)).collect()
    }

    pub fn due<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Node> {
        let Some(latest) = self.latest.as_ref().filter(|_| self.plan.spec.concurrency > 0) else { return Vec::new() };
        self.chosen(snapshot).into_iter().filter(|node| !is_done(node, self.plan.name(), &latest.hash)).collect()
    }

    pub fn is_outside_window(&self, now: Timestamp) -> bool {
        self.rules.as_ref().is_ok_and(|rules| {
            rules.window.as_ref().is_some_and(|window| !window.is_open(now))
                && (rules.stops_at_closing || !self.has_begun)
        })
    }

    pub fn maker<'a>(&'a self, node: &'a Node, snapshot: &'a Snapshot, settings: &'a Settings) -> Option<Maker<'a>> {
        let (latest, delay_seconds) = (self.latest.as_ref()?, self.rules.as_ref().ok()?.delay.as_secs());
        let ends_at_reboot = self.reboots() == Some(1);
        Some(Maker {
            edition: self.edition(),
            plan: &self.plan,
            latest,
            settings,
            node,
            snapshot,
            delay_seconds,
            ends_at_reboot,
        })
    }

    /// A script that does not say that it reboots gets a second run, since the first reboot may have been a crash.
    fn reboots(&self) -> Option<u32> {
        let usual = if self.latest.as_ref()?.may_reboot { 1 } else { 2 };
        self.rules.as_ref().ok()?.reboots.or(self.stock_release().is_none().then_some(usual))
    }
}

pub(crate) fn is_done(node: &Node, plan: &str, hash: &str) -> bool {
    node.labels.get(&hash_label(plan)).is_some_and(|label| label == hash || label == DISABLED)
}

impl Board {
    pub fn entry_of(&self, rollout: &str) -> Option<&Entry> {
        self.entries.get(rollout_of(rollout)?).filter(|entry| entry.rollout_name().as_deref() == Some(rollout))
    }

    /// Those of the Plans that run Jobs, and one for each slot whose Plan has changed or gone.
    pub fn rollouts(&self, scene: Scene<'_>) -> Vec<Rollout> {
        let mut rollouts: Vec<_> = self.entries.values().filter_map(|entry| self.rollout(entry, scene)).collect();
        let names = BTreeSet::from_iter(scene.ledger.slots.values().map(|slot| &slot.rollout));
        // The others are a pool's.
        for name in names.into_iter().filter(|name| rollout_of(name).is_some()) {
            if rollouts.iter().all(|rollout| rollout.name != *name) {
                // The Job's own count is not known any more.
                let jobs = Jobs { is_withdrawn: true, reboots: Some(2), ..Jobs::default() };
                let disruption = self.disruption_of(name);
                let is_marked =
                    |node: &Node| self.job_of(name, &node.name).is_none_or(|job| is_done(node, &job.plan, &job.hash));
                rollouts.push(self.with_targets(name, &holders(name, scene), disruption, jobs, is_marked));
            }
        }
        rollouts
    }

    pub fn job_of(&self, rollout: &str, node: &str) -> Option<&Job> {
        self.jobs.iter().find(|job| job.node == node && job.part == JobPart::Apply && job.rollout() == rollout)
    }

    fn disruption_of(&self, rollout: &str) -> Disruption {
        let rules = rollout_of(rollout).and_then(|plan| self.entries.get(plan)?.rules.as_ref().ok());
        rules.map_or(Disruption::Restart, |rules| rules.disruption)
    }

    fn rollout(&self, entry: &Entry, scene: Scene<'_>) -> Option<Rollout> {
        let (rules, latest) = (entry.rules.as_ref().ok().filter(|rules| !rules.is_native)?, entry.latest.as_ref()?);
        let (plan, name, release) = (&entry.plan, entry.rollout_name()?, entry.stock_release());
        let mut nodes = entry.due(scene.snapshot);
        nodes.extend(holders(&name, scene));
        let turn = |node: &&Node| {
            let lot = Digest::of(format!("{}{}{}", node.uid, plan.metadata.uid, latest.hash).as_bytes());
            (release.is_some() && !node.is_control_plane(), lot, node.name.clone())
        };
        nodes.sort_by_cached_key(turn);
        nodes.dedup_by_key(|node| &node.name);

        let jobs = Jobs {
            closed: entry.blocker.clone().or_else(|| self.wait_of(entry, scene)),
            budget: rules.budget.map_or(0, |budget| budget.of(scene.snapshot.nodes.len())),
            prepares: plan.spec.prepare.is_some(),
            drain: rules.drain.clone(),
            reboots: entry.reboots(),
            settle: rules.settle.or((entry.reboots() == Some(1)).then_some(WAIT_FOR_A_REBOOT)),
            delay: rules.delay,
            ..Jobs::default()
        };
        let has_a_server = nodes.iter().any(|node| node.is_control_plane());
        let mut rollout =
            self.with_targets(&name, &nodes, rules.disruption, jobs, |node| is_done(node, plan.name(), &latest.hash));
        rollout.max_unavailable = Unavailable::Count(plan.spec.concurrency.clamp(1, u32::MAX.into()) as u32);
        if let Some(release) = release {
            hold_back_agents(&mut rollout, &release, plan.spec.prepare.is_some(), scene.snapshot);
            rollout.backup = has_a_server.then(|| format!("before-{release}"));
            rollout.proof = Proof {
                api_server: has_a_server.then(|| release.clone()),
                static_pods: (release.flavor() == Flavor::Rke2).then(|| release.release()),
                kubelet: Some(release),
                ..Proof::default()
            };
        }
        Some(rollout)
    }

    fn with_targets(
        &self,
        name: &str,
        nodes: &[&Node],
        disruption: Disruption,
        mut jobs: Jobs,
        is_done: impl Fn(&Node) -> bool,
    ) -> Rollout {
        let own: BTreeMap<_, _> =
            self.jobs.iter().filter(|job| job.rollout() == name).map(|job| ((&*job.node, job.part), job)).collect();
        for node in nodes {
            let [prepare, apply] = [JobPart::Prepare, JobPart::Apply].map(|part| own.get(&(&*node.name, part)));
            let state = |job: Option<&&Job>| job.map(|job| job.state.clone()).unwrap_or_default();
            let unready = match prepare.or(apply) {
                _ if !node.ready => Some(format!("{} is not Ready", node.name)),
                Some(job) => Some(format!("Job {} is in the way", job.name)),
                None => None,
            };
            let is_adopted = apply.is_some_and(|job| job.is_foreign);
            let (is_done, prepare, apply) = (is_done(node), state(prepare), state(apply));
            jobs.nodes
                .insert(node.name.clone(), NodeJobs { is_done, unready, prepare, apply, is_adopted, heartbeat: None });
        }
        let step = Step { id: name.to_owned(), ops: Vec::new() };
        Rollout {
            name: name.to_owned(),
            after: Vec::new(),
            targets: nodes
                .iter()
                .map(|node| Target { host: node.name.clone(), disruption, step: step.clone() })
                .collect(),
            strict_order: false,
            max_unavailable: Unavailable::Count(1),
            backup: None,
            proof: Proof::default(),
            jobs: Some(jobs),
            terms: None,
        }
    }

    /// What keeps all of its nodes from starting, of the things that take no look at a host.
    pub fn wait_of(&self, entry: &Entry, scene: Scene<'_>) -> Option<String> {
        self.awaited_plan(entry, scene)
            .or_else(|| entry.is_outside_window(scene.now).then(|| OUTSIDE_WINDOW.to_owned()))
    }

    /// A `prepare` that names another Plan would wait for it in its pod, and hold a slot meanwhile.
    pub(crate) fn awaited_plan(&self, entry: &Entry, scene: Scene<'_>) -> Option<String> {
        let prepare = entry.plan.spec.prepare.as_ref();
        let of_stock = prepare.and_then(|it| match &it.args[..] {
            [verb, plan] if verb == "prepare" => Some(plan.as_str()),
            _ => None,
        });
        // A Plan may well be called `upgrade`, so a word counts only in a command that speaks of Plans.
        let reads_plans = prepare.filter(|it| it.words().any(|word| word.starts_with("plan")));
        let named = reads_plans.into_iter().flat_map(|it| it.words());
        let named = named.filter(|word| *word != entry.plan.name() && self.entries.contains_key(*word));
        let mut names =
            entry.rules.iter().flat_map(|rules| &rules.after).map(String::as_str).chain(of_stock).chain(named);
        names.find_map(|name| {
            let Some(other) = self.entries.get(name) else {
                return Some(format!("waiting for Plan {name}, which does not exist"));
            };
            let is_applying = scene.ledger.slots.values().any(|slot| rollout_of(&slot.rollout) == Some(name));
            let is_complete = other.rules.is_ok() && other.latest.is_some() && other.due(scene.snapshot).is_empty();
            (is_applying || !is_complete).then(|| format!("waiting for Plan {name}"))
        })
    }
}

fn holders<'a>(rollout: &str, scene: Scene<'a>) -> Vec<&'a Node> {
    let hosts = scene.ledger.slots.iter().filter(|(_, slot)| slot.rollout == rollout);
    hosts.filter_map(|(host, _)| Some(&**scene.snapshot.nodes.get(host)?)).collect()
}

/// An agent must not be a minor ahead of a server. The stock `prepare` even waits until all servers have its very release.
fn hold_back_agents(rollout: &mut Rollout, release: &Version, prepares: bool, snapshot: &Snapshot) {
    let lags = |kubelet: &Version| release.minors_ahead_of(kubelet) > 0 || prepares && kubelet != release;
    let mut servers = snapshot.control_plane().filter(|node| node.runs_api_server());
    let Some(server) = servers.find(|node| node.kubelet.as_ref().is_some_and(lags)) else { return };
    for (name, own) in rollout.jobs.iter_mut().flat_map(|jobs| &mut jobs.nodes) {
        if snapshot.nodes.get(name).is_some_and(|node| !node.is_control_plane()) {
            own.unready = Some(format!("waiting for the server {} to run {release}", server.name));
        }
    }
}
