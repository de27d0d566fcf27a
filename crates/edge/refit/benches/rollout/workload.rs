//! The nodes and workloads, and every time that is drawn. All follow from the seed.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::RangeInclusive,
    time::Duration,
};

use fastrand::Rng;
use serde_json::{Value, json};

pub const NAMESPACE: &str = "shop";
pub const STEP: RangeInclusive<u64> = 20..=60;
pub const POD_START: RangeInclusive<u64> = 2..=20;
pub const POD_STOP: RangeInclusive<u64> = 1..=10;
pub const KUBELET: &str = "v1.33.4+k3s1";
const PODS_PER_NODE: usize = 15;
const PERCENT_REQUESTED: usize = 70;

#[derive(Clone, Copy)]
pub struct Workload {
    pub nodes: usize,
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Budgeted,
    Spread,
    Free,
}

struct App {
    kind: Kind,
    name: String,
    replicas: usize,
    millicores: usize,
}

impl Workload {
    pub fn pods(self) -> usize {
        self.nodes * PODS_PER_NODE
    }

    /// How many nodes may be out at a time.
    pub fn width(self) -> usize {
        self.nodes.div_ceil(10)
    }

    pub fn node_names(self) -> Vec<String> {
        (0..self.nodes).map(|index| format!("node-{index:04}")).collect()
    }

    pub fn step(self, node: &str) -> Duration {
        self.draw(STEP, node)
    }

    /// The same `key` gives the same time, whoever asks and whenever.
    pub fn draw(self, seconds: RangeInclusive<u64>, key: impl Hash) -> Duration {
        let mut hasher = DefaultHasher::new();
        (self.seed, &seconds, key).hash(&mut hasher);
        Duration::from_millis(Rng::with_seed(hasher.finish()).u64(seconds.start() * 1000..=seconds.end() * 1000))
    }

    pub fn node_objects(self) -> Vec<Value> {
        let requested: usize = self.apps().iter().map(|app| app.replicas * app.millicores).sum();
        let cpu = format!("{}m", requested * 100 / PERCENT_REQUESTED / self.nodes);
        let node = |(index, name): (usize, String)| {
            let zone = format!("zone-{}", index % 3);
            let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": zone});
            json!({
                "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
                "status": {
                    "allocatable": {"cpu": cpu, "memory": "64Gi", "pods": "110"},
                    "conditions": [{"type": "Ready", "status": "True"}],
                    "nodeInfo": {"kubeletVersion": KUBELET, "bootID": "first", "operatingSystem": "linux", "architecture": "amd64"},
                },
            })
        };
        self.node_names().into_iter().enumerate().map(node).collect()
    }

    pub fn app_objects(self) -> Vec<Value> {
        self.apps().iter().flat_map(|app| [Some(app.controller()), app.budget()]).flatten().collect()
    }

    fn apps(self) -> Vec<App> {
        let (mut random, mut apps, mut left) = (Rng::with_seed(self.seed), Vec::new(), self.pods());
        for (kind, percent) in [(Kind::Spread, 25), (Kind::Budgeted, 60), (Kind::Free, 100)] {
            let mut share = left.min(self.pods() * percent / 100);
            // What is too little for one more of this kind falls to the last.
            let least = match kind {
                Kind::Spread => 5,
                Kind::Budgeted => 2,
                Kind::Free => 1,
            };
            while share >= least {
                let replicas = if kind == Kind::Spread { 3 + 2 * random.usize(..2) } else { random.usize(2..=30) };
                let (name, replicas) = (format!("app-{}", apps.len()), replicas.min(share));
                apps.push(App { kind, name, replicas, millicores: random.usize(100..=500) });
                (share, left) = (share - replicas, left - replicas);
            }
        }
        random.shuffle(&mut apps);
        apps
    }
}

impl App {
    fn selector(&self) -> Value {
        json!({"matchLabels": {"app": self.name}})
    }

    fn controller(&self) -> Value {
        let requests = json!({"cpu": format!("{}m", self.millicores), "memory": "128Mi"});
        let container = json!({"name": "app", "image": "app.invalid/app", "resources": {"requests": requests}});
        let template = json!({"metadata": {"labels": {"app": self.name}}, "spec": {"containers": [container]}});
        let mut spec = json!({"replicas": self.replicas, "selector": self.selector(), "template": template});
        if self.kind == Kind::Spread {
            let term = json!({"labelSelector": self.selector(), "topologyKey": "kubernetes.io/hostname"});
            spec["template"]["spec"]["affinity"] =
                json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
            (spec["serviceName"], spec["podManagementPolicy"]) = (json!(self.name), json!("Parallel"));
        }
        self.object("apps/v1", if self.kind == Kind::Spread { "StatefulSet" } else { "Deployment" }, spec)
    }

    fn budget(&self) -> Option<Value> {
        let most = match self.kind {
            Kind::Budgeted => json!("25%"),
            Kind::Spread => json!(1),
            Kind::Free => return None,
        };
        Some(self.object(
            "policy/v1",
            "PodDisruptionBudget",
            json!({"selector": self.selector(), "maxUnavailable": most}),
        ))
    }

    fn object(&self, api_version: &str, kind: &str, spec: Value) -> Value {
        let metadata = json!({"name": self.name, "namespace": NAMESPACE});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }
}
