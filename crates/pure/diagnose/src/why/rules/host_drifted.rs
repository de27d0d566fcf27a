use refit_model::finding::Family;

use crate::why::{
    remedy::on_node,
    rule::{BLANK, Cause},
};

pub(super) static CAUSE: Cause = Cause {
    name: "host-drifted",
    family: Family::ConfigDrift,
    about: "A file, unit or OS image on a node differs from its MachineConfig. That is reported, and the pool \
        stops. Only refit's pools repair it, and only on request.",
    headlines: &["{node} differs from its MachineConfig", "a node differs from its MachineConfig"],
    certain: &[
        "content mismatch for file",
        "mode mismatch for file",
        "mode mismatch for",
        "could not stat file",
        "state mismatch for unit",
        "symlink validation failed",
        "missing expected kernel arguments",
    ],
    likely: &["unexpected on-disk state", "ConfigDriftDetected", "config drift", "disk validation failed"],
    culprit: "path",
    remedies: &[
        on_node("look at the file, and put back what the MachineConfig says", "cat {path}"),
        on_node(
            "or have the daemon rewrite everything, which drains and reboots the node",
            "touch /run/machine-config-daemon-force",
        )
        .undo("rm -f /run/machine-config-daemon-force")
        .disruptive(),
    ],
    ..BLANK
};
