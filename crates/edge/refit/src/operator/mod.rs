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
mod backoff;
mod chores;
mod leading;
mod notices;
mod plans;
mod pod;
mod pools;
mod release;
mod round;
mod updates;
mod upgrade;

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use refit_cluster::Group;
use refit_engine::{
    Sentinel,
    world::{Parts, World},
};
use refit_fetch::Prometheus;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use self::{
    admin::Metrics,
    notices::Notices,
    pod::{access_like, own_pod},
    pools::Pools,
    upgrade::State,
};
pub use self::{pools::definitions as pool_definitions, release::KEYS as RELEASE_KEYS, upgrade::RESUMED_ANNOTATION};
use crate::{
    cli::{ClusterArgs, OperatorArgs, Settings},
    commands::holder,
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
}
