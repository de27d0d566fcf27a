//! A kubeadm hop is three rollouts: every API server, the control plane's kubelets, the workers.

use refit_drain::has_room_elsewhere;
use refit_model::{
    Digest, Snapshot,
    goal::{Goal, Release},
    host::HostFacts,
    node::Node,
    pod::{Controller, ControllerKind, ObjectName},
    policy::{Policy, Unavailable},
    rollout::{Disruption, Proof, Rollout, Target},
    step::{Images, Op, Step, Undo},
};

use super::{Config, layout::KUBELET_FILES};
use crate::CannotPlan;

/// kubeadm failing this early has changed nothing: its preflight met an API server that was still coming back.
const RETRY_WITHIN_SECONDS: u64 = 45;

/// Image archives whose names start so are of no use on a worker.
const CONTROL_PLANE_IMAGES: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    ApiServers,
    ControlPlaneKubelets,
    Workers,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::ApiServers => "api-servers",
            Self::ControlPlaneKubelets => "control-plane-kubelets",
            Self::Workers => "workers",
        }
    }
}

pub(super) fn for_goal(goal: &Goal, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan> {
    let mut rollouts: Vec<Rollout> = Vec::new();
    for release in &goal.hops {
        let hop = Hop { goal, release, snapshot, policy };
        for part in [Part::ApiServers, Part::ControlPlaneKubelets, Part::Workers] {
            if part == Part::ApiServers && release.version <= goal.from {
                continue;
            }
            let rollout = hop.rollout(part, rollouts.last())?;
            if !rollout.targets.is_empty() {
                rollouts.push(rollout);
            }
        }
    }
    Ok(rollouts)
}

struct Hop<'a> {
    goal: &'a Goal,
    release: &'a Release,
    snapshot: &'a Snapshot,
    policy: &'a Policy,
}

impl Hop<'_> {
    fn rollout(&self, part: Part, previous: Option<&Rollout>) -> Result<Rollout, CannotPlan> {
        let version = &self.release.version;
        let name = format!("{version}/{}", part.name());
        let control_plane = part != Part::Workers;

        let mut targets = Vec::new();
        for node in self.snapshot.nodes.values() {
            if node.is_control_plane() != control_plane || node.os == "windows" {
                continue;
            }
            let ops = self.host(node).and_then(|host| host.ops(part, targets.is_empty()));
            let ops = match ops {
                Ok(ops) => ops,
                // A worker that needs nothing, such as one that joined meanwhile, need not be reachable.
                Err(_) if !control_plane && node.kubelet.as_ref() >= Some(version) => continue,
                Err(reason) => return Err(CannotPlan { host: node.name.clone(), reason }),
            };
            let drains = part != Part::ApiServers && has_room_elsewhere(node, self.snapshot);
            let disruption = if drains { Disruption::Drain } else { Disruption::Restart };
            targets.push(Target {
                host: node.name.clone(),
                disruption,
                step: Step { id: self.goal.step_id(&name), ops },
            });
        }

        Ok(Rollout {
            name,
            after: previous.map(|rollout| rollout.name.clone()).into_iter().collect(),
            targets,
            // The first API server's `upgrade apply` tells the others' `upgrade node` what to do.
            strict_order: part == Part::ApiServers,
            max_unavailable: if control_plane { Unavailable::Count(1) } else { self.policy.max_unavailable },
            backup: control_plane.then(|| format!("before-{version}")),
            proof: match part {
                Part::ApiServers => Proof { api_server: Some(version.clone()), kubelet: None },
                _ => Proof { api_server: None, kubelet: Some(version.clone()) },
            },
        })
    }

    fn host(&self, node: &Node) -> Result<Host<'_>, String> {
        let facts = match self.snapshot.hosts.get(&node.name) {
            Some(facts) => facts.as_deref().map_err(ToString::to_string)?,
            None => return Err("it was not probed".to_owned()),
        };
        let config = Config::of(self.snapshot).ok_or("kubeadm's ClusterConfiguration is gone")?;
        Ok(Host { facts, config, release: self.release, snapshot: self.snapshot })
    }
}

/// One host in one hop.
struct Host<'a> {
    facts: &'a HostFacts,
    config: Config<'a>,
    release: &'a Release,
    snapshot: &'a Snapshot,
}

impl Host<'_> {
    fn ops(&self, part: Part, first: bool) -> Result<Vec<Op>, String> {
        match part {
            Part::ApiServers => self.api_server_ops(first),
            Part::ControlPlaneKubelets => self.kubelet_ops(),
            Part::Workers => Ok([self.worker_ops()?, self.kubelet_ops()?].concat()),
        }
    }

    fn api_server_ops(&self, first: bool) -> Result<Vec<Op>, String> {
        let version = &self.release.version;
        let images = Images::ListedBy {
            program: self.artifact("kubeadm")?,
            args: ["config", "images", "list", "--config", "/dev/stdin"].map(String::from).into(),
            input: self.config.for_listing_images(version),
        };
        let upgrade = match first {
            true => self.kubeadm(&["upgrade", "apply", &version.to_string(), "--yes"], Undo::Impossible)?,
            false => self.kubeadm(&["upgrade", "node"], Undo::Impossible)?,
        };
        Ok(self.imports(&[]).chain([Op::PullImages { images }, self.replace("kubeadm")?, upgrade]).collect())
    }

    fn worker_ops(&self) -> Result<Vec<Op>, String> {
        // kube-proxy moves on every node at once, with the last API server, long before this step runs.
        let proxy = Controller { kind: ControllerKind::DaemonSet, name: ObjectName::new("kube-system", "kube-proxy") };
        let image = self.config.image("kube-proxy", &self.release.version);
        let pull =
            self.snapshot.workloads.contains_key(&proxy).then(|| Op::PullImages { images: Images::Named(vec![image]) });
        let upgrade = self.kubeadm(&["upgrade", "node"], Undo::RestoreFiles(KUBELET_FILES.map(String::from).into()))?;
        Ok(self.imports(&CONTROL_PLANE_IMAGES).chain(pull).chain([self.replace("kubeadm")?, upgrade]).collect())
    }

    fn kubelet_ops(&self) -> Result<Vec<Op>, String> {
        let mut ops = vec![self.replace("kubelet")?];
        if self.facts.programs.contains_key("kubectl") {
            ops.push(self.replace("kubectl")?);
        }
        ops.push(Op::RestartUnit { unit: "kubelet.service".to_owned() });
        Ok(ops)
    }

    fn imports(&self, except: &[&str]) -> impl Iterator<Item = Op> {
        let wanted =
            self.release.image_archives().filter(|archive| !except.iter().any(|image| archive.name.starts_with(image)));
        wanted.map(|archive| Op::ImportImage { name: archive.name.clone(), archive: archive.digest })
    }

    fn replace(&self, program: &str) -> Result<Op, String> {
        Ok(Op::ReplaceFile { path: self.path(program)?, content: self.artifact(program)? })
    }

    fn kubeadm(&self, args: &[&str], undo: Undo) -> Result<Op, String> {
        let argv = std::iter::once(self.path("kubeadm")?).chain(args.iter().map(ToString::to_string)).collect();
        Ok(Op::Run { argv, undo, retry_within_seconds: RETRY_WITHIN_SECONDS })
    }

    fn path(&self, program: &str) -> Result<String, String> {
        let found = self.facts.programs.get(program).ok_or_else(|| format!("{program} is not installed"))?;
        match &found.package {
            Some(package) => Err(format!("{} belongs to the package {}", found.path, package.name)),
            None => Ok(found.path.clone()),
        }
    }

    fn artifact(&self, program: &str) -> Result<Digest, String> {
        let (version, arch) = (&self.release.version, &self.facts.arch);
        let artifact = self.release.program(program, arch);
        artifact
            .map(|artifact| artifact.digest)
            .ok_or_else(|| format!("the goal has no {program} {version} for {arch}"))
    }
}
