use refit_model::finding::Family;

use crate::why::{
    remedy::{on_node, run, say},
    rule::{BLANK, Cause},
};

pub(super) static CAUSE: Cause = Cause {
    name: "read-only-host",
    family: Family::HostNotWritable,
    about: "The upgrade must write where it cannot: a read-only mount as on an immutable OS, a file that is \
        immutable or a mount point, or a program that is running. `cp` hides a read-only mount behind 'File \
        exists'.",
    headlines: &[
        "{path} cannot be written on {node}",
        "{path} cannot be written",
        "a file on the host cannot be written",
    ],
    certain: &[
        "read-only file system",
        "read only file system",
        "read-only filesystem",
        "is mounted read-only",
        "has the immutable flag",
        "has the append-only flag",
        "cannot change * is a mount point",
        "Destination * not writable",
        "Destination * is not writable",
        "directory * is not writable",
        "text file busy",
        "can't create * File exists",
        "cannot create regular file * File exists",
        "rename * operation not permitted",
        "rename * device or resource busy",
        "cannot move * Operation not permitted",
        "cannot remove * Operation not permitted",
        "can't remove * Operation not permitted",
        "is a transactional system",
        "transactional-server",
        "invalid cross-device link",
    ],
    likely: &[
        "is not writable",
        "cannot remove * Device or resource busy",
        "open * operation not permitted",
        "mkdir * operation not permitted",
        "unlinkat * device or resource busy",
    ],
    culprit: "path",
    remedies: &[
        on_node("see whether the mount is read-only", "findmnt -T {path}"),
        on_node("see whether the file is marked immutable", "lsattr -d {path}"),
        say(
            "on an immutable OS, upgrade the package with the OS's own tool and reboot, or install to a writable prefix",
        ),
        run("meanwhile, put the node back in service", "kubectl uncordon {node}")
            .undo("kubectl cordon {node}")
            .only_with("sound_but_cordoned"),
    ],
    ..BLANK
};
