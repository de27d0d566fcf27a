//! `/healthz`, `/readyz` and `/metrics`.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, info::Info},
    registry::Registry,
};
use refit_engine::Event;
use tokio::{net::TcpListener, task::JoinSet, time::Instant};

use crate::view;

const PULSE_EVERY: Duration = Duration::from_secs(5);
const DEAD_AFTER_SECONDS: u64 = 120;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Plans' names and reasons have nothing that would need escaping.
type ByPlan = Family<[(&'static str, String); 2], Gauge>;

pub struct Metrics {
    registry: Registry,
    started: Instant,
    pulse: AtomicU64,
    is_ready: AtomicBool,
    leader: Gauge,
    nodes_done: Counter,
    failures: Counter,
    last_backup: Gauge,
    pub upgrade: Family<[(&'static str, &'static str); 1], Gauge>,
    release: Family<[(&'static str, String); 2], Gauge>,
    pub plan_nodes: ByPlan,
    pub plan_state: ByPlan,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("refit");
        registry.register("build", "The version of refit", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        macro_rules! metric {
            ($name:literal, $kind:ty, $help:literal) => {{
                let metric = <$kind>::default();
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        Self {
            leader: metric!("leader", Gauge, "Whether this operator leads"),
            nodes_done: metric!("nodes_done", Counter, "Nodes that have been through a rollout"),
            failures: metric!("failures", Counter, "Failures of nodes and of backups"),
            last_backup: metric!("last_backup_timestamp_seconds", Gauge, "When this process last took a backup"),
            upgrade: metric!("upgrade_state", Family<_, _>, "1 for the state that the cluster's upgrade is in"),
            release: metric!("release_state", Family<_, _>, "1 for the cluster's release, and how it stands"),
            plan_nodes: metric!("plan_nodes", ByPlan, "The nodes of a Plan that are chosen, due and applying"),
            plan_state: metric!("plan_state", ByPlan, "1 for the reason of a Plan's condition Complete"),
            registry,
            started: Instant::now(),
            pulse: AtomicU64::default(),
            is_ready: AtomicBool::default(),
        }
    }
}

impl Metrics {
    pub fn lead(&self, leads: bool) {
        self.leader.set(leads.into());
        self.upgrade.clear();
        self.release.clear();
        self.plan_nodes.clear();
        self.plan_state.clear();
    }

    /// A SemVer has nothing that would need escaping.
    pub fn release(&self, version: &str, is_updating: bool, is_failing: bool) {
        let state = match (is_failing, is_updating) {
            (true, _) => "Failing",
            (_, true) => "Progressing",
            _ => "Completed",
        };
        self.release.clear();
        self.release.get_or_create(&[("version", version.to_owned()), ("state", state.to_owned())]).set(1);
    }

    pub fn is_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Relaxed);
    }

    pub fn count(&self, event: &Event) {
        match event {
            Event::NodeDone { .. } => _ = self.nodes_done.inc(),
            Event::Failed(_) => _ = self.failures.inc(),
            Event::BackedUp(backup) => _ = self.last_backup.set(backup.info.taken_at.as_second()),
            _ => {}
        }
    }

    /// Runs on the operator's own thread. An API that is down is no reason to be restarted, and a blocked thread is.
    pub async fn keep_pulse(&self) -> Infallible {
        loop {
            self.pulse.store(self.started.elapsed().as_secs(), Relaxed);
            tokio::time::sleep(PULSE_EVERY).await;
        }
    }

    fn is_alive(&self) -> bool {
        let pulse = self.pulse.load(Relaxed);
        pulse == 0 || self.started.elapsed().as_secs().saturating_sub(pulse) < DEAD_AFTER_SECONDS
    }
}

/// Serves until the result is dropped.
pub async fn serve(address: SocketAddr, metrics: Arc<Metrics>) -> Result<JoinSet<std::io::Result<()>>> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}; give --listen"))?;
    view::note(&format!("listening on {}", listener.local_addr()?));
    type Shared = State<Arc<Metrics>>;
    let answer = |is_well| if is_well { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "no\n") };
    let routes = Router::new()
        .route("/healthz", get(async move |State(it): Shared| answer(it.is_alive())))
        .route("/readyz", get(async move |State(it): Shared| answer(it.is_ready.load(Relaxed))))
        .route(
            "/metrics",
            get(async |State(it): Shared| {
                let mut text = String::new();
                let encoded = encode(&mut text, &it.registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
                encoded.map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            }),
        );
    Ok(JoinSet::from_iter([axum::serve(listener, routes.with_state(metrics)).into_future()]))
}
