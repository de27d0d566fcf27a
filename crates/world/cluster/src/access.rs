//! Privileged pods as the way to the hosts: one on each node that is asked for, until they are closed.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{StreamExt, future::BoxFuture, stream};
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Status};
use kube::api::AttachParams;
use refit_engine::{PARALLEL_HOSTS, world::Write};
use refit_model::{host::HostError, pod::STAYS_LABEL};
use refit_remote::{Exec, Pods};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::oneshot,
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::{Kube, failure::Failure};

pub const ACCESS_SELECTOR: &str = "app.kubernetes.io/name=refit,app.kubernetes.io/component=access";
const START_DEADLINE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Ends the pods of a refit that was killed. One that still needs its pod makes another.
const LIFETIME_SECONDS: u32 = 6 * 3600;
const BUFFER_BYTES: usize = 256 << 10;
const PATH: &str = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Debug)]
pub struct PodSetup {
    pub namespace: String,
    pub image: String,
    /// The image's command that runs its arguments among the mounts of PID 1.
    pub enter: Vec<String>,
    /// Its command that sleeps. That must not enter the host, since an exec joins the container's first process.
    pub sleep: Vec<String>,
    pub pull_secrets: Value,
    /// The name and UID of a pod with which these should go.
    pub owner: Option<(String, String)>,
}

pub struct AccessPods {
    /// Of its own, since any other takes its detours through these pods.
    cluster: Kube,
    setup: PodSetup,
    pods: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Access>>>>,
}

struct Access {
    name: String,
    since: Instant,
    is_running: bool,
}

impl Access {
    fn new() -> Self {
        Self {
            name: format!("refit-access-{:010x}", fastrand::u64(..1 << 40)),
            since: Instant::now(),
            is_running: false,
        }
    }
}

impl AccessPods {
    pub fn new(cluster: Kube, setup: PodSetup) -> Self {
        Self { cluster, setup, pods: Mutex::default() }
    }

    /// Removes the pods. Returns the names of those that may be left, which the next call tries again.
    pub async fn close(&self) -> Vec<String> {
        let pods = || self.pods.lock().unwrap_or_else(PoisonError::into_inner);
        let known = pods().clone();
        let removals = stream::iter(known).map(async |(node, access)| {
            let name = access.lock().await.name.clone();
            let is_gone = self.cluster.delete_now(&self.collection(), &name).await == Write::Done(());
            pods().retain(|other, _| !is_gone || *other != node);
            (!is_gone).then_some(name)
        });
        removals.buffer_unordered(PARALLEL_HOSTS).collect::<Vec<_>>().await.into_iter().flatten().collect()
    }

    fn collection(&self) -> String {
        format!("/api/v1/namespaces/{}/pods", self.setup.namespace)
    }

    fn access(&self, node: &str) -> Arc<tokio::sync::Mutex<Access>> {
        let mut pods = self.pods.lock().unwrap_or_else(PoisonError::into_inner);
        pods.entry(node.to_owned()).or_insert_with(|| Arc::new(Access::new().into())).clone()
    }

    /// The name of the node's pod, once that runs. Only a new pod is waited for.
    async fn running(&self, node: &str) -> Result<String, String> {
        let (access, collection) = (self.access(node), self.collection());
        let mut access = access.lock().await;
        while !access.is_running {
            let pod = self.cluster.get(&collection, &access.name).await.map_err(|error| error.to_string())?;
            let status = pod.as_ref().map_or(&Value::Null, |pod| &pod["status"]);
            let state = &status["containerStatuses"][0]["state"];
            let (name, is_late) = (access.name.clone(), access.since.elapsed() > START_DEADLINE);
            let trouble = |it: &Value| {
                let [reason, message] = ["reason", "message"].map(|key| it[key].as_str().unwrap_or_default());
                format!("its pod {name} does not start: {reason}: {message}; see that it can run {}", self.setup.image)
            };
            match (status["phase"].as_str(), state["waiting"]["reason"].as_str()) {
                _ if pod.is_none() => {
                    access.since = Instant::now();
                    self.cluster.create(&collection, &self.manifest(&name, node)).await.done()?;
                }
                (Some("Failed" | "Succeeded"), _) => {
                    self.cluster.delete_now(&collection, &name).await.done()?;
                    *access = Access::new();
                    is_late.then_some(()).ok_or_else(|| trouble(status))?;
                }
                _ if state["running"].is_object() => access.is_running = true,
                (_, Some(reason)) if reason != "ContainerCreating" => return Err(trouble(&state["waiting"])),
                _ if is_late => return Err(format!("its pod {name} has not started; is its kubelet running?")),
                _ => sleep(POLL_INTERVAL).await,
            }
        }
        Ok(access.name.clone())
    }

    fn on_host(&self, command: &[&str]) -> Vec<String> {
        let words = ["/usr/bin/env", "-i", PATH, "HOME=/root"].iter().chain(command).map(|word| (*word).to_owned());
        self.setup.enter.iter().cloned().chain(words).collect()
    }

    fn manifest(&self, name: &str, node: &str) -> Value {
        let mut labels = BTreeMap::from_iter(ACCESS_SELECTOR.split(',').filter_map(|pair| pair.split_once('=')));
        // By the second, the drains in system-upgrade-controller's Jobs spare it.
        labels.extend([(STAYS_LABEL, "true"), ("upgrade.cattle.io/controller", "refit")]);
        let owners = self
            .setup
            .owner
            .iter()
            .map(|(name, uid)| json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}));
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": labels, "ownerReferences": Vec::from_iter(owners)},
            "spec": {
                "nodeName": node,
                "hostPID": true,
                "hostIPC": true,
                "hostNetwork": true,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "activeDeadlineSeconds": LIFETIME_SECONDS,
                "terminationGracePeriodSeconds": 1,
                "tolerations": [{"operator": "Exists"}],
                "imagePullSecrets": self.setup.pull_secrets,
                "containers": [{
                    "name": "access",
                    "image": self.setup.image,
                    "imagePullPolicy": "IfNotPresent",
                    "command": ([&self.setup.sleep[..], &[LIFETIME_SECONDS.to_string()]].concat()),
                    "securityContext": {"privileged": true, "runAsUser": 0, "runAsGroup": 0},
                }],
            },
        })
    }

    async fn attach(&self, pod: &str, script: &str) -> Result<Exec, Failure> {
        let client = self.cluster.api.routes.current().session.client().await?;
        let params =
            AttachParams::default().stdin(true).max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
        let pods = kube::Api::<Pod>::namespaced(client, &self.setup.namespace);
        let mut process =
            pods.exec(pod, self.on_host(&["sh", "-c", script]), &params).await.map_err(|error| match error {
                kube::Error::UpgradeConnection(cause) => {
                    Failure::Broken(format!("{cause}; it takes the right to pods/exec"))
                }
                other => other.into(),
            })?;
        let streams = process.stdin().zip(process.stdout()).zip(process.stderr().zip(process.take_status()));
        let ((mut far, stdout), (stderr, status)) = streams.ok_or(Failure::Broken("it has no streams".to_owned()))?;
        // kube's writer does not end the input by being dropped.
        let ((stdin, near), mut pump) = (tokio::io::duplex(BUFFER_BYTES), JoinSet::new());
        pump.spawn(async move {
            let _ = tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(BUFFER_BYTES, near), &mut far).await;
            let _ = far.shutdown().await;
        });
        // Only the status tells why a command has not even started.
        let ((mut epilogue, last_words), (sender, ended)) = (tokio::io::duplex(BUFFER_BYTES), oneshot::channel());
        pump.spawn(async move {
            let Some(status) = status.await else { return };
            let code = exit_code(&status);
            let said = status.message.filter(|_| code.is_none()).unwrap_or_default();
            let _ = epilogue.write_all(without_command(&said).as_bytes()).await;
            let _ = sender.send(code);
        });
        let exit_code = Box::pin(async move {
            let _connection = (process, pump);
            ended.await.ok()?
        });
        let stderr = Box::new(stderr.chain(last_words));
        Ok(Exec { stdin: Box::new(stdin), stdout: Box::new(stdout), stderr, exit_code })
    }
}

fn exit_code(status: &Status) -> Option<i32> {
    if status.status.as_deref() == Some("Success") {
        return Some(0);
    }
    let mut causes = status.details.as_ref()?.causes.iter().flatten();
    causes.find(|cause| cause.reason.as_deref() == Some("ExitCode"))?.message.as_ref()?.parse().ok()
}

/// The API server quotes its request to the kubelet, which has the whole script in its URL.
fn without_command(message: &str) -> String {
    let parts = message.split_once("?command=").and_then(|(before, rest)| Some((before, rest.split_once('"')?.1)));
    parts.map_or(message.to_owned(), |(before, after)| format!("{before}\"{after}"))
}

impl Pods for AccessPods {
    fn prepare<'a>(&'a self, node: &'a str) -> BoxFuture<'a, Result<(), HostError>> {
        Box::pin(async move { self.running(node).await.map(drop).map_err(HostError::Unreachable) })
    }

    fn exec<'a>(&'a self, node: &'a str, script: &'a str) -> BoxFuture<'a, Result<Exec, HostError>> {
        Box::pin(async move {
            let mut may_have_ended = true;
            loop {
                let pod = self.running(node).await.map_err(HostError::Unreachable)?;
                let failure = match self.attach(&pod, script).await {
                    Ok(exec) => return Ok(exec),
                    Err(failure) => failure,
                };
                self.access(node).lock().await.is_running = false;
                if !std::mem::take(&mut may_have_ended) {
                    return Err(HostError::Unreachable(format!("through its pod {pod}: {failure}")));
                }
            }
        })
    }
}

impl fmt::Debug for AccessPods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.setup.fmt(f)
    }
}
