//! The two readers, and what each costs the process that it runs in.

use std::{
    fmt::{self, Debug},
    fs,
    path::Path,
    process::{self, Command},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use k8s_openapi::api::{
    apps::v1::{DaemonSet, ReplicaSet, StatefulSet},
    core::v1::{Node, Pod},
    policy::v1::PodDisruptionBudget,
};
use kube::{Api, Client, Config, Resource, api::ListParams, config::Kubeconfig};
use refit_cluster::{Kube, Options};
use refit_engine::world::Cluster;
use refit_lab::Run;
use refit_model::{host::HostError, text::size};
use refit_remote::WayIn;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::net::UnixStream;

#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub pods: usize,
    pub peak_bytes: u64,
    idle_bytes: u64,
    first: Duration,
    /// Of a later snapshot, for the reader that takes them.
    next: Option<Duration>,
}

impl Cost {
    pub fn scaled(self, factor: u32) -> Self {
        let peak_bytes = self.idle_bytes + self.peak_bytes.saturating_sub(self.idle_bytes) * u64::from(factor);
        Self { peak_bytes, first: self.first * factor, ..self }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>10} at the peak, {:.1?}", size(self.peak_bytes), self.first)?;
        self.next.map_or(Ok(()), |next| write!(f, ", and {next:.1?} for the next"))
    }
}

pub fn report(reader: impl Future<Output = Result<Cost>>) -> Result<()> {
    let cost = tokio::runtime::Runtime::new()?.block_on(reader)?;
    println!("{}", serde_json::to_string(&cost)?);
    Ok(())
}

pub async fn refit(kubeconfig: &Path) -> Result<Cost> {
    let kube = Kube::connect(Options { kubeconfig: Some(kubeconfig.into()), context: None }, Arc::new(NoHosts)).await?;
    let (idle_bytes, start) = (peak_bytes()?, Instant::now());
    let held = kube.observe(&[]).await?;
    let first = start.elapsed();
    let _also_held = kube.observe(&[]).await?;
    let next = Some(start.elapsed() - first);
    Ok(Cost { pods: held.all_pods().count(), peak_bytes: peak_bytes()?, idle_bytes, first, next })
}

pub async fn baseline(kubeconfig: &Path) -> Result<Cost> {
    let mut config = Config::try_from(Kubeconfig::read_from(kubeconfig)?)?;
    config.proxy_url = None;
    let client = Client::try_from(config)?;
    let (idle_bytes, start) = (peak_bytes()?, Instant::now());
    let held = tokio::try_join!(
        list::<Pod>(&client),
        list::<Node>(&client),
        list::<DaemonSet>(&client),
        list::<ReplicaSet>(&client),
        list::<StatefulSet>(&client),
        list::<PodDisruptionBudget>(&client),
    )?;
    Ok(Cost { pods: held.0.len(), first: start.elapsed(), peak_bytes: peak_bytes()?, idle_bytes, next: None })
}

async fn list<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned>(client: &Client) -> Result<Vec<K>> {
    let (mut all, mut params) = (Vec::new(), ListParams::default().limit(500));
    loop {
        let page = Api::<K>::all(client.clone()).list(&params).await?;
        all.extend(page.items);
        params.continue_token = page.metadata.continue_;
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

/// Only Linux tells the peak of resident memory. Elsewhere this is the present amount.
fn peak_bytes() -> Result<u64> {
    let kibibytes = match fs::read_to_string("/proc/self/status") {
        Ok(status) => {
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?.replace("kB", "")
        }
        Err(_) => Command::new("ps").args(["-o", "rss=", "-p", &process::id().to_string()]).text()?,
    };
    Ok(kibibytes.trim().parse::<u64>()? << 10)
}

struct NoHosts;

impl WayIn for NoHosts {
    fn dial<'a>(&'a self, _: &'a str, _: &'a str, _: u16) -> BoxFuture<'a, Result<UnixStream, HostError>> {
        Box::pin(async { Err(HostError::Unreachable("this cluster has no hosts".to_owned())) })
    }

    fn read<'a>(&'a self, _: &'a str, _: &'a str) -> BoxFuture<'a, Result<Vec<u8>, HostError>> {
        Box::pin(async { Err(HostError::Unreachable("this cluster has no hosts".to_owned())) })
    }
}
