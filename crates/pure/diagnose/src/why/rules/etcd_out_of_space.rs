use refit_model::finding::Family;

use crate::why::{
    remedy::say,
    rule::{BLANK, Cause},
};

pub(super) static CAUSE: Cause = Cause {
    name: "etcd-out-of-space",
    family: Family::EtcdHealth,
    about: "etcd has reached its quota, raised the NOSPACE alarm, and takes no more writes until it is defragmented \
        and the alarm is cleared.",
    headlines: &["etcd has reached its quota"],
    certain: &[
        "database space exceeded",
        "alarm:NOSPACE",
        "alarm: NOSPACE",
        "alarm NOSPACE",
        "alarm=NOSPACE",
        "etcdserver: no space",
    ],
    remedies: &[
        say(
            "defragment each member in turn and clear the alarm, with `refit etcd defrag` or with etcdctl's `defrag` and `alarm disarm`",
        ),
        say("if the data itself is that large, delete what fills it, or raise --quota-backend-bytes"),
    ],
    ..BLANK
};
