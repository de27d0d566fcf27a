//! The table of rules.

mod api_server_unhealthy;
mod cluster_on_hold;
mod datastore_external;
mod disk_too_small;
mod etcd_downgrade;
mod etcd_needs_stop;
mod etcd_skips_minor;
mod etcd_unhealthy;
mod host_is_another_machine;
mod host_no_root;
mod host_unreachable;
mod host_unsuited;
mod image_pinned;
mod imported_into_rancher;
mod kubelet_too_old;
mod managed_elsewhere;
mod node_left_out;
mod node_not_ready;
mod other_rebooter;
mod pod_blocks_drain;
mod release_unknown;
mod snapshot_pending;
mod too_many_nodes_out;
mod version_downgrade;
mod version_skips_minor;

use super::Rule;

/// The one whose remedy refit can offer to apply.
pub const ETCD_DOWNGRADE: &str = etcd_downgrade::RULE.name;

/// The one that holds on OKD too.
pub const ETCD_UNHEALTHY: &str = etcd_unhealthy::RULE.name;

/// Causes come before what they may lead to.
pub const RULES: &[Rule] = &[
    managed_elsewhere::RULE,
    imported_into_rancher::RULE,
    version_downgrade::RULE,
    version_skips_minor::RULE,
    kubelet_too_old::RULE,
    image_pinned::RULE,
    host_unreachable::RULE,
    host_no_root::RULE,
    host_is_another_machine::RULE,
    host_unsuited::RULE,
    snapshot_pending::RULE,
    disk_too_small::RULE,
    node_not_ready::RULE,
    api_server_unhealthy::RULE,
    etcd_unhealthy::RULE,
    etcd_downgrade::RULE,
    etcd_skips_minor::RULE,
    etcd_needs_stop::RULE,
    cluster_on_hold::RULE,
    datastore_external::RULE,
    too_many_nodes_out::RULE,
    pod_blocks_drain::RULE,
    node_left_out::RULE,
    other_rebooter::RULE,
    release_unknown::RULE,
];
