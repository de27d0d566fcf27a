//! The traces that an upgrade leaves, for showing that something left none.

use std::path::PathBuf;

use anyhow::Result;
use refit_lab::{Lab, Node};

use crate::backups;
use crate::verdict::cordoned_nodes;

#[derive(Debug, PartialEq)]
pub struct Footprint {
    refit_objects: String,
    cordoned: Vec<String>,
    snapshots: Vec<PathBuf>,
    nodes: Vec<NodeFootprint>,
}

#[derive(Debug, PartialEq)]
struct NodeFootprint {
    has_refit_folder: bool,
    files_and_images: String,
    activity: Activity,
}

/// What has run on a node, going by records that refit does not write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    kubelet_starts: usize,
    pub kubeadm_upgrades: usize,
}

impl Footprint {
    pub fn take(lab: &Lab) -> Result<Self> {
        let objects = ["crd/clusterversions.refit.dev", "configmap/refit-ledger", "lease/refit"];
        let find = ["get", "--namespace=kube-system", "--ignore-not-found", "--output=name"];
        Ok(Self {
            refit_objects: lab.kubectl(&[&find[..], &objects].concat())?,
            cordoned: cordoned_nodes(lab)?,
            snapshots: backups::snapshots(lab)?,
            nodes: lab.nodes().iter().map(NodeFootprint::take).collect::<Result<_>>()?,
        })
    }

    /// Whether refit has never changed anything here.
    pub fn is_pristine(&self) -> bool {
        self.refit_objects.is_empty() && self.cordoned.is_empty() && !self.nodes.iter().any(|n| n.has_refit_folder)
    }
}

impl NodeFootprint {
    fn take(node: &Node) -> Result<Self> {
        let list = "find /usr/bin/kube* /etc/kubernetes /var/lib/kubelet/config.yaml -type f -printf '%p %i %C@\\n' \
                    | sort && ctr --namespace k8s.io images list --quiet";
        Ok(Self {
            has_refit_folder: node.var().join("lib/refit").exists(),
            files_and_images: node.ssh(list)?,
            activity: Activity::of(node)?,
        })
    }
}

impl Activity {
    pub fn of(node: &Node) -> Result<Self> {
        const UNIT_STARTED: &str = "MESSAGE_ID=39f53479d3a045ac8e11786248231fbf";
        let starts =
            format!("journalctl --sync && journalctl --quiet --output=cat UNIT=kubelet.service {UNIT_STARTED}");
        // Every `kubeadm upgrade`, on workers too, saves the kubelet's configuration in a new folder.
        let upgrades = "find /etc/kubernetes -type d -path '/etc/kubernetes/tmp/kubeadm-kubelet-config*'";
        Ok(Self {
            kubelet_starts: node.ssh(&starts)?.lines().count(),
            kubeadm_upgrades: node.ssh(upgrades)?.lines().count(),
        })
    }

    pub fn after_one_upgrade(self) -> Self {
        Self { kubelet_starts: self.kubelet_starts + 1, kubeadm_upgrades: self.kubeadm_upgrades + 1 }
    }
}
