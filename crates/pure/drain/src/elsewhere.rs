//! Whether a drain could lead anywhere.

use refit_model::{
    Snapshot,
    node::{Node, mirrors_a_condition},
};

/// Whether some other node could take the pods of this one, judged by taints and by other people's cordons. A
/// spare of its own set always could.
///
/// refit's own cordons and a node's passing states do not count, so the answer holds throughout an upgrade.
pub fn has_room_elsewhere(node: &Node, snapshot: &Snapshot) -> bool {
    let tolerated = |taint: &String| mirrors_a_condition(taint) || node.taints.contains(taint);
    if snapshot.spares.covered.contains(&node.name) {
        return true;
    }
    snapshot.nodes.values().any(|other| {
        other.name != node.name
            && other.os == node.os
            && !other.cordoned_by_others()
            && other.taints.iter().all(tolerated)
    })
}
