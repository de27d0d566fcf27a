//! What a rehearsal has seen. An `Err` says why something could not be looked at, and never counts as a fault.

use std::collections::BTreeMap;

use jiff::Timestamp;
use refit_distro::FileChange;
use refit_model::{
    dossier::ObjectId,
    inspection::{Inspected, Inspection},
    rehearsal::Obstacle,
};

use super::Scene;

/// `None` where it has no part in this upgrade.
pub type Seen<T> = Option<Result<T, String>>;

#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub now: Timestamp,
    pub hosts: BTreeMap<String, HostObservations>,
    /// Why the release's files cannot be had, if they cannot.
    pub artifacts: Seen<Option<String>>,
    /// Why the trial backup has failed, if it has.
    pub backup: Seen<Option<String>>,
    pub plan_images: Seen<Vec<PlanImage>>,
    pub signature: Seen<Signature>,
}

#[derive(Clone, Debug, Default)]
pub struct HostObservations {
    pub asked: Inspection,
    pub inspected: Seen<Inspected>,
    /// Whether the files that an operator manages are known, and so were asked about.
    pub managed: Seen<()>,
    pub obstacles: Seen<Vec<Obstacle>>,
    /// Whether all its images and packages were asked for.
    pub downloads: Seen<()>,
    /// From what the host has, to what its installer would write for the same version.
    pub regenerated: Seen<Vec<FileChange>>,
}

#[derive(Clone, Debug)]
pub struct PlanImage {
    pub plan: ObjectId,
    pub image: String,
    pub exists: bool,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub release: String,
    /// The names of those that verify no signature of it.
    pub unconvinced_keyrings: Vec<String>,
}

/// A part of the observations, that rules read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Hosts,
    ManagedFiles,
    Steps,
    Downloads,
    Etcd,
    Regeneration,
    Artifacts,
    Backup,
    PlanImages,
    Signature,
}

impl Source {
    pub const ALL: [(Self, &str); 10] = [
        (Self::Hosts, "the disks, certificates, clocks and settings"),
        (Self::ManagedFiles, "the files of the MachineConfig"),
        (Self::Steps, "the steps"),
        (Self::Downloads, "some images or packages"),
        (Self::Etcd, "etcd's size"),
        (Self::Regeneration, "edits by hand"),
        (Self::Artifacts, "the artifacts"),
        (Self::Backup, "the backup"),
        (Self::PlanImages, "the Plans' images"),
        (Self::Signature, "the release's signature"),
    ];

    /// For each look that was due: the host if it is of one, and why it has failed if it has.
    pub fn looks<'a>(self, &Scene { seen, snapshot, .. }: &Scene<'a>) -> Vec<(Option<&'a str>, Option<&'a str>)> {
        fn failure<T>(seen: &Seen<T>) -> Option<Option<&str>> {
            seen.as_ref().map(|outcome| outcome.as_ref().err().map(String::as_str))
        }
        let on_hosts = |of: fn(&HostObservations) -> Option<Option<&str>>| {
            seen.hosts.iter().filter_map(|(name, host)| Some((Some(&**name), of(host)?))).collect()
        };
        let once = match self {
            Self::Hosts => return on_hosts(|host| failure(&host.inspected)),
            Self::ManagedFiles => return on_hosts(|host| failure(&host.managed)),
            Self::Steps => return on_hosts(|host| failure(&host.obstacles)),
            Self::Downloads => return on_hosts(|host| failure(&host.downloads)),
            Self::Etcd => {
                let members = snapshot.etcd.iter().flat_map(|etcd| &etcd.0);
                let external =
                    |name| (!snapshot.nodes.contains_key(name)).then_some("the quota of an external etcd is not known");
                return members
                    .map(|(name, it)| (Some(&**name), it.as_ref().err().map(String::as_str).or(external(name))))
                    .collect();
            }
            Self::Regeneration => return on_hosts(|host| failure(&host.regenerated)),
            Self::Artifacts => failure(&seen.artifacts),
            Self::Backup => failure(&seen.backup),
            Self::PlanImages => failure(&seen.plan_images),
            Self::Signature => failure(&seen.signature),
        };
        once.map(|failure| (None, failure)).into_iter().collect()
    }
}

pub(super) fn known<T>(seen: &Seen<T>) -> Option<&T> {
    seen.as_ref()?.as_ref().ok()
}
