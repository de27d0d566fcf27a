//! A node's one step: images, program, restart or reboot, and proof.

use std::time::Duration;

use refit_model::{
    Flavor, Version,
    goal::Release,
    host::HostFacts,
    node::Node,
    step::{Images, Op, Witness},
};

use super::{
    Layout, archives,
    install::{self, Install, Method, RPMS},
};
use crate::proofs::{self, NodeProof};

pub(super) fn node_proof(
    layout: &Layout<'_>,
    node: &Node,
    host: &HostFacts,
    within: Duration,
) -> Result<NodeProof, String> {
    let unit = install::service(layout.flavor, node.is_control_plane(), host)?.unit.clone();
    let mut ops =
        Vec::from_iter(layout.kubelet_health_port().map(|port| proofs::kubelet_health(port, within.as_secs())));
    if node.runs_api_server() {
        layout.require_kubectl(host)?;
        ops.push(layout.kubectl_as_admin().api_server_ready(&[], within));
    }
    if layout.require_kubectl(host).is_ok() {
        ops.push(layout.kubectl_as_node().node_ready_in_this_boot(&node.name, within));
    }
    Ok(NodeProof { unit, ops })
}

/// One host in one hop.
pub(super) struct Host<'a> {
    pub node: &'a Node,
    pub facts: &'a HostFacts,
    pub layout: Layout<'a>,
    pub release: &'a Release,
    /// The cluster's `system-default-registry`.
    pub registry: Option<&'a str>,
    /// The new release may write data that the old one cannot read.
    pub is_one_way: bool,
    pub reboots_if_required: bool,
    /// For the start, which may pull images for minutes, and then for each proof.
    pub patience: Duration,
}

impl Host<'_> {
    pub fn upgrade(&self) -> Result<Vec<Op>, String> {
        let Install { service, method } = install::find(self.layout.flavor, self.node, self.facts)?;
        let (path, unit, within_seconds) = (&service.program.path, service.unit.clone(), self.patience.as_secs());
        let (names, version) = (RPMS.map(String::from).into(), self.release.version.clone());
        let no_return = self.is_one_way.then_some(Op::PointOfNoReturn);

        let mut ops = archives::renew(&self.layout, self.facts, self.release);
        ops.extend((ops.is_empty() && self.layout.flavor == Flavor::Rke2).then(|| self.pull()));
        let (check, restart) = (self.program_runs(path), Op::RestartUnit { unit: unit.clone(), within_seconds });
        let sequence = match method {
            Method::File => [Some(self.replace(path)?), Some(check), no_return, Some(restart)],
            // The packages' own scripts may restart the service.
            Method::Rpms => [no_return, Some(Op::InstallPackages { names, version }), Some(check), Some(restart)],
            Method::RpmsInSnapshot => {
                let reboot = Op::Reboot { unit: unit.clone(), within_seconds };
                [Some(Op::InstallInSnapshot { names, version }), no_return, Some(reboot), Some(check)]
            }
        };
        ops.extend(sequence.into_iter().flatten());
        // A snapshot's reboot serves for both.
        let may_reboot = self.reboots_if_required && method != Method::RpmsInSnapshot;
        ops.extend(may_reboot.then_some(Op::RebootIfRequired { unit, within_seconds }));
        ops.extend(self.node.runs_api_server().then(|| self.api_server_serves()).into_iter().flatten());
        ops.extend(self.layout.kubelet_health_port().map(|port| proofs::kubelet_health(port, within_seconds)));
        ops.push(self.layout.kubectl_as_node().node_ready(
            &self.node.name,
            &self.reported(),
            may_reboot,
            self.patience,
        ));
        Ok(ops)
    }

    /// A release candidate may or may not say that it is one.
    fn reported(&self) -> Version {
        let version = &self.release.version;
        if version.pre.is_some() { version.core() } else { version.clone() }
    }

    /// RKE2 would pull these as it starts, when a registry that lacks them can no longer be turned back from.
    fn pull(&self) -> Op {
        let runtime = format!("rancher/rke2-runtime:{}", self.release.version.to_string().replace('+', "-"));
        let is_pinned = |flag| self.node.launch.get(flag).is_some();
        let is_needed = |image: &&String| match image.split(':').next() {
            Some("rancher/rke2-runtime") => !is_pinned("runtime-image"),
            Some("rancher/hardened-etcd") => self.node.runs_etcd() && !is_pinned("etcd-image"),
            _ => true,
        };
        let registry = self.registry.map(|registry| format!("{registry}/")).unwrap_or_default();
        let images = self.release.images.iter().chain([&runtime]).filter(is_needed);
        let images = Images::Named(images.map(|image| format!("{registry}{image}")).collect());
        Op::PullImages { images, through: Some(self.layout.crictl()) }
    }

    fn replace(&self, path: &str) -> Result<Op, String> {
        let content = crate::program_in(self.release, self.layout.flavor.program(), &self.facts.arch)?;
        Ok(Op::ReplaceFile { path: path.to_owned(), content })
    }

    /// Catches another release's file under this one's name.
    fn program_runs(&self, path: &str) -> Op {
        Op::Expect {
            what: format!("the version of {path}"),
            witness: Witness::Local { argv: vec![path.to_owned(), "--version".to_owned()] },
            text: format!("version {} ", self.release.version),
            within_seconds: 0,
        }
    }

    /// In this order, since RKE2's old API server outlives the restart, and is ready too.
    fn api_server_serves(&self) -> [Op; 2] {
        let kubectl = self.layout.kubectl_as_admin();
        let is_new = Op::Expect {
            what: "the new API server".to_owned(),
            witness: Witness::Local { argv: kubectl.get(&["--raw=/version"]) },
            text: format!("\"{}", self.reported()),
            within_seconds: self.patience.as_secs(),
        };
        [is_new, kubectl.api_server_ready(&[], self.patience)]
    }
}
