//! Which pool a node belongs to, of those that select it.

use refit_model::{labels::Labels, node::ETCD_LABEL};

use crate::{MASTER, Pool, WORKER};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership<'a> {
    Of(&'a Pool),
    Unmanaged,
    /// In the machine-config operator's words.
    Ambiguous(String),
}

pub fn pool_of<'a>(labels: &Labels, node: &str, is_windows: bool, pools: &'a [Pool]) -> Membership<'a> {
    // On k3s and RKE2, such a node may have no label of the control plane, and a selector cannot say "or".
    let takes_for_etcd = |pool: &Pool| pool.name == MASTER && labels.get(ETCD_LABEL).is_some();
    let selecting = pools.iter().filter(|pool| !is_windows && (pool.selects_node(labels) || takes_for_etcd(pool)));
    let (built_in, custom): (Vec<_>, Vec<_>) = selecting.partition(|pool| [MASTER, WORKER].contains(&&*pool.name));
    if custom.len() > 1 {
        let count = custom.len();
        return Membership::Ambiguous(format!(
            "node {node} belongs to {count} custom roles, cannot proceed with this Node"
        ));
    }
    let named = |name: &str| built_in.iter().find(|pool| pool.name == name);
    named(MASTER).or(custom.first()).or(named(WORKER)).map_or(Membership::Unmanaged, |pool| Membership::Of(pool))
}
