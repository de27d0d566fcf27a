//! Facts about upstream releases, in one place.

mod bundled_etcd;
mod etcd;
mod known_faults;
mod nodes;
mod okd;
mod removed_apis;
mod removed_settings;

pub use bundled_etcd::{bundled_etcd, bundled_etcd_at_least, first_with_etcd, newest_known_beside};
pub use etcd::{bumps_revision, etcd_stop_before_next_minor, loses_writes, newest_known_etcd, removes_etcd_flag};
pub use known_faults::rke2_namespace_fault_mended_in;
pub use nodes::{CGROUP_V1_REFUSED_FROM, RuntimeFault, runtime_fault};
pub use okd::kubernetes_of_okd;
use refit_model::Version;
pub use removed_apis::RemovedApi;
pub use removed_settings::Setting;

/// The newest Kubernetes minor that these facts cover.
pub const NEWEST_KNOWN: Version = Version::new(1, 35, 0);

/// How many minors a kubelet may be behind the API server (Kubernetes' version skew policy).
pub fn kubelet_lag_allowed(kubelet: &Version) -> i64 {
    if *kubelet < Version::new(1, 25, 0) { 2 } else { 3 }
}

/// The same where kubeadm is to upgrade the API server to `hop`. Before 1.29 it asks for less.
pub fn kubelet_lag_allowed_by_kubeadm(kubelet: &Version, hop: &Version) -> i64 {
    if hop.core() < Version::new(1, 29, 0) { 1 } else { kubelet_lag_allowed(kubelet) }
}

/// The etcd minor that kubeadm installs (`SupportedEtcdVersion` in its constants).
pub fn kubeadm_etcd(kubernetes: &Version) -> Option<Version> {
    match (kubernetes.major, kubernetes.minor) {
        (1, 22..=33) => Some(Version::new(3, 5, 0)),
        (1, 34..=35) => Some(Version::new(3, 6, 0)),
        _ => None,
    }
}

/// The version of kubeadm's configuration that a release reads.
pub fn kubeadm_config_api(kubernetes: &Version) -> &'static str {
    if kubernetes.core() < Version::new(1, 31, 0) { "kubeadm.k8s.io/v1beta3" } else { "kubeadm.k8s.io/v1beta4" }
}
