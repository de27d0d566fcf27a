//! `refit operator`.
//!
//! ```text
//! wait for the old controller to go ─► lead ─► read ─┬─► upgrade: the goal's engine ──┬─► publish ─► wait for a change ─┐
//!                                                ▲   └─► Plans and pools: a shift ────┘                                 │
//!                                                └──────────────────────────────────────────────────────────────────────┘
//! ```
//!
//! Three more loops run beside that one: `release` applies a release's manifests, `updates` asks what is on offer, and
//! `pools` renders MachineConfigs and tells how the pools stand.
//!
//! The leader's Lease is the old controller's own. The engine's is taken only while there is work, so that the command
//! line can have it at any other time.

mod admin;
mod chores;
mod notices;
mod pace;
mod plans;
mod pools;
mod release;
mod updates;
mod upgrade;

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use refit_cluster::{ACCESS_SELECTOR, Group, Kube, PodSetup};
use refit_engine::{
    Event, Outcome, Sentinel, release_lease, with_lease, work_a_shift,
    world::{Cluster, Parts, World},
};
use refit_fetch::Prometheus;
use refit_model::{jobs::PLANS, ledger::Ledger, text::chain};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use self::{
    admin::Metrics,
    chores::Chores,
    notices::Notices,
    pace::Pace,
    plans::Steward,
    pools::Pools,
    upgrade::{State, Wanted},
};
pub use self::{pools::definitions as pool_definitions, release::KEYS as RELEASE_KEYS, upgrade::RESUMED_ANNOTATION};
use crate::{
    cli::{ClusterArgs, OperatorArgs, Settings},
    commands::{IMAGE_PROGRAM, holder},
    exit::Exit,
    herald::Herald,
    live::{Live, SystemClock},
    on_hosts::OnHosts,
    queries,
    signals::Signals,
    version::Versions,
    view,
};

/// Nothing rings when a window opens, or a hold is lifted.
const LOOK_EVERY: Duration = Duration::from_secs(15);
/// Lets changes that come together be read together.
const BREATH: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_secs(2);
const STEP_DOWN_WITHIN: Duration = Duration::from_secs(8);

struct Operator<'a> {
    live: &'a Live,
    store: OnHosts<'a>,
    args: &'a OperatorArgs,
    settings: &'a Settings,
    contract: refit_suc::Settings,
    holder: String,
    metrics: Arc<Metrics>,
    notices: Notices<'a>,
    bell: Arc<Notify>,
    group: Cell<Group>,
    prometheus: Option<Prometheus>,
    gate: Option<Sentinel>,
    herald: Herald,
    /// How the upgrade of Kubernetes stands.
    upgrade: RefCell<State>,
    pools: Pools,
}

pub async fn run(
    args: &OperatorArgs,
    cluster: &ClusterArgs,
    settings: &Settings,
    signals: &mut Signals,
) -> Result<Exit> {
    view::log_as_json();
    args.kubeadm.choices()?;
    let (contract, complaints) = refit_suc::Settings::read(|name| std::env::var(name).ok());
    complaints.iter().for_each(|complaint| view::warning(complaint));
    let metrics = Arc::new(Metrics::default());
    let _server = admin::serve(args.listen, metrics.clone()).await?;
    let Ok(pod) = signals.unless_caught(own_pod(args, cluster)).await else { return Ok(Exit::Fine) };
    let pod = pod?;
    let live = &Live::connect_with(cluster, &args.reach, pod.as_ref().map(|pod| access_like(pod, args))).await?;
    let operator = Operator {
        live,
        store: OnHosts { live, has_store: args.reach.backups.backup_to.is_some() },
        args,
        settings,
        // A container that starts again knows that its last run is over, and need not wait for its own Lease.
        holder: args.own_pod.clone().unwrap_or_else(|| holder(None)),
        notices: Notices::new(&live.cluster, &contract.controller, metrics.clone()),
        contract,
        metrics,
        bell: Arc::default(),
        group: Group::Refit.into(),
        prometheus: queries::prometheus(&args.policy)?,
        gate: queries::sentinel(&args.policy)?,
        herald: Herald::new(&args.policy, live.cluster.identity().name)?,
        upgrade: State::idle().into(),
        pools: Pools::default(),
    };
    view::note(&format!("refit {} has started as {}", env!("CARGO_PKG_VERSION"), operator.holder));
    if let Some(node) = pod.as_ref().and_then(|pod| pod["spec"]["nodeName"].as_str()).filter(|_| !args.observe) {
        operator.notices.of_start(node, &operator.holder);
    }
    let _ = signals.unless_caught(futures::future::join(operator.run(), operator.metrics.keep_pulse())).await;
    let _ = timeout(STEP_DOWN_WITHIN, operator.step_down()).await;
    view::note("stopped");
    Ok(Exit::Fine)
}

/// The API may well be down when this pod starts.
async fn own_pod(args: &OperatorArgs, cluster: &ClusterArgs) -> Result<Option<Value>> {
    let Some(name) = &args.own_pod else { return Ok(None) };
    let cluster = Kube::connect_directly(cluster.options()).await?;
    loop {
        match cluster.get(&format!("/api/v1/namespaces/{}/pods", args.place.namespace), name).await {
            Ok(pod) => return pod.context("the operator's pod is not in its --namespace").map(Some),
            Err(error) => view::warning(&error.to_string()),
        }
        sleep(RETRY_AFTER).await;
    }
}

fn access_like(pod: &Value, args: &OperatorArgs) -> PodSetup {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    let own = containers.max_by_key(|container| container["name"] == "operator").unwrap_or(&Value::Null);
    PodSetup {
        namespace: args.place.namespace.clone(),
        image: text(&own["image"]),
        enter: [IMAGE_PROGRAM, "host", "enter"].map(String::from).into(),
        sleep: [IMAGE_PROGRAM, "host", "sleep"].map(String::from).into(),
        pull_secrets: pod["spec"]["imagePullSecrets"].clone(),
        owner: Some((text(&pod["metadata"]["name"]), text(&pod["metadata"]["uid"]))),
    }
}

impl Operator<'_> {
    fn world(&self) -> impl Parts {
        let Live { cluster, ssh, etcd, .. } = self.live;
        World { cluster, hosts: &**ssh, etcd, store: &self.store, clock: &SystemClock }
    }

    fn versions(&self) -> Versions<'_> {
        Versions { cluster: &self.live.cluster, group: self.group.get() }
    }

    fn in_namespace(&self, api: &str, resource: &str) -> String {
        format!("/{api}/namespaces/{}/{resource}", self.args.place.namespace)
    }

    async fn run(&self) -> Infallible {
        if self.args.observe {
            return self.serve().await;
        }
        let leader = self.live.cluster.lease(&self.args.place.namespace, &self.contract.controller);
        let tell = |event| match event {
            Event::Following { holder } => view::note(&format!("standing by, while {holder} leads")),
            other => self.notices.log(other),
        };
        loop {
            self.until_old_controller(false).await;
            tokio::select! {
                _ = with_lease(&leader, &SystemClock, &self.holder, &tell, self.serve()) => view::warning("another operator leads"),
                () = self.until_old_controller(true) => {}
            }
            self.metrics.lead(false);
            self.step_down().await;
        }
    }

    /// One that elects no leader heeds no Lease.
    async fn until_old_controller(&self, is_running: bool) {
        let mut has_told = false;
        loop {
            let old = self.live.cluster.list(&self.in_namespace("api/v1", "pods"), None).await;
            self.metrics.is_ready(old.is_ok());
            match old.map(|pods| pods.iter().find_map(old_controller)) {
                Ok(old) if old.is_some() == is_running => return,
                Ok(Some(name)) if !std::mem::replace(&mut has_told, true) => view::warning(&format!(
                    "pod {name} runs system-upgrade-controller, so refit does nothing; scale that to zero"
                )),
                Err(error) if !is_running => view::warning(&error.to_string()),
                _ => {}
            }
            sleep(RETRY_AFTER).await;
        }
    }

    async fn step_down(&self) {
        let (cluster, namespace) = (&self.live.cluster, &self.args.place.namespace);
        if !self.args.observe {
            release_lease(cluster, &SystemClock, &self.holder).await;
            release_lease(&cluster.lease(namespace, &self.contract.controller), &SystemClock, &self.holder).await;
            self.live.close_pods().await;
        }
    }

    async fn serve(&self) -> Infallible {
        view::note(if self.args.observe { "observing" } else { "leading" });
        self.metrics.lead(!self.args.observe);
        if !self.args.observe {
            self.remove_stray_pods().await;
        }
        self.until_group(|_| true).await;
        loop {
            let (group, acts) = (self.group.get(), !self.args.observe);
            tokio::select! {
                never = Box::pin(self.tend_nodes()) => match never {},
                never = Box::pin(release::keep(self)), if acts => match never {},
                never = Box::pin(updates::keep(self)), if acts => match never {},
                never = Box::pin(pools::keep(self)), if acts => match never {},
                () = self.until_group(|now| now != group) => {}
            }
        }
    }

    /// `refit install --openshift-api` may move the ClusterVersion at any time.
    async fn until_group(&self, is_awaited: impl Fn(Group) -> bool) {
        loop {
            match self.live.cluster.group().await {
                Ok(group) if is_awaited(group) => return self.group.set(group),
                Ok(_) => sleep(LOOK_EVERY).await,
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
    }

    async fn tend_nodes(&self) -> Infallible {
        let watched = vec![
            (self.in_namespace("apis/upgrade.cattle.io/v1", "plans"), None),
            (self.in_namespace("api/v1", "secrets"), None),
            ("/api/v1/nodes".to_owned(), None),
            ("/api/v1/namespaces/kube-system/configmaps".to_owned(), Some("refit-ledger")),
            (self.group.get().versions(), None),
        ];
        let _wakeups = self.live.cluster.wake_at_changes(watched, &self.bell);
        let (mut steward, mut paces, mut last_error) = (Steward::new(self), Default::default(), None);
        loop {
            let error = Box::pin(self.round(&mut steward, &mut paces)).await.err().map(|error| chain(error.as_ref()));
            self.metrics.is_ready(error.is_none());
            error.iter().filter(|_| error != last_error).for_each(|error| view::warning(error));
            let _ = timeout(if error.is_some() { RETRY_AFTER } else { LOOK_EVERY }, self.bell.notified()).await;
            last_error = error;
            sleep(BREATH).await;
        }
    }

    async fn round(&self, steward: &mut Steward<'_>, [of_upgrade, of_plans]: &mut [Pace; 2]) -> Result<()> {
        let snapshot = self.live.cluster.observe(&[]).await?;
        let ledger = self.live.load::<Ledger>().await?.unwrap_or_default();
        // An upgrade goes on also where the Plans' definition has been removed.
        let plans = steward.read().await;
        let native = steward.native_wish(&snapshot, &ledger).filter(|_| plans.is_ok());
        let wanted = Wanted::read(self, native, &snapshot, &ledger).await?;
        if self.args.observe {
            steward.describe(&snapshot, &ledger, wanted.describe());
            return Ok(plans?);
        }

        if plans.is_ok() {
            steward.publish_beside(&snapshot, &ledger, &wanted).await;
        }
        let is_free = !wanted.is_under_way();
        let audited = if is_free { Box::pin(pools::audit(self, &snapshot, &ledger)).await } else { Ok(()) };
        let is_open = self.args.policy.policy().pace.next_window(jiff::Timestamp::now()).is_none();
        let shunned = snapshot.nodes.values().find(|node| node.is_shunned).map(|node| node.name.clone());
        let work = [steward.work(&snapshot, &ledger), self.pools.work(&snapshot, &ledger), shunned];
        let work =
            (plans.is_ok() && is_free && work.iter().any(Option::is_some)).then(|| format!("{work:?} {is_open}"));
        let in_the_way = ledger.slots.keys().next().filter(|_| ledger.goal == PLANS);
        let outcome = if in_the_way.is_none() && of_upgrade.is_due(wanted.occasion()) {
            let outcome = Box::pin(wanted.pursue(self, steward)).await;
            of_upgrade.note(wanted.occasion());
            self.bell.notify_one();
            outcome
        } else {
            let told = wanted.tell(self, in_the_way.map(String::as_str)).await;
            // Each shift rehearses on the hosts, and once is enough until the window opens.
            let is_futile = !is_open && ledger.slots.is_empty() && of_plans.has_tried(work.as_deref());
            if of_plans.is_due(work.clone()) && !is_futile {
                self.work_a_shift(steward).await;
                of_plans.note(work);
                self.bell.notify_one();
            }
            told
        };
        self.notices.send().await;
        self.live.close_pods().await;
        outcome.and(plans.map_err(Into::into)).and(audited)
    }

    /// Those of an earlier container in this pod, or of a leader that was killed.
    async fn remove_stray_pods(&self) {
        let (cluster, pods) = (&self.live.cluster, self.in_namespace("api/v1", "pods"));
        for pod in cluster.list(&pods, Some(ACCESS_SELECTOR)).await.unwrap_or_default() {
            // They also end by themselves.
            let _ = cluster.delete_now(&pods, pod["metadata"]["name"].as_str().unwrap_or_default()).await;
        }
    }

    /// Large futures are boxed, here and above: nested in one another, they overflow the stack.
    async fn work_a_shift(&self, steward: &mut Steward<'_>) {
        let (policy, report) = (self.args.policy.policy(), |event| self.notices.of_engine(event));
        let mut chores = Chores::new(self, steward, &policy);
        let shift = Box::pin(work_a_shift(self.world(), &self.holder, &policy, &mut chores, &report));
        match with_lease(&self.live.cluster, &SystemClock, &self.holder, &report, shift).await {
            Some(Outcome::Completed) => {}
            Some(Outcome::Stopped(reason)) => view::warning(&format!("Plans and pools have to wait: {reason}")),
            _ => view::warning("another refit has taken over"),
        }
        chores.end().await;
    }
}

fn old_controller(pod: &Value) -> Option<String> {
    let is_old = |container: &Value| {
        let name = container["image"].as_str().and_then(|image| image.rsplit('/').next()?.split([':', '@']).next());
        name.is_some_and(|name| name.ends_with("system-upgrade-controller"))
    };
    let has_ended = matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    (!has_ended && pod["spec"]["containers"].as_array()?.iter().any(is_old))
        .then(|| pod["metadata"]["name"].as_str())?
        .map(String::from)
}
