//! etcd as its members describe themselves.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Version;

/// etcd keeps this much in its write-ahead log at the least: the file in use, and the next.
pub const ETCD_LOG_BYTES: u64 = 2 * 64_000_000;

/// How to reach a member from one host. The address and the files are as that host sees them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EtcdEndpoint {
    pub host: String,
    pub address: String,
    pub port: u16,
    /// `None` for a member that serves its clients in the clear.
    pub tls: Option<ClientFiles>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClientFiles {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

impl EtcdEndpoint {
    /// As in a URL.
    pub fn authority(&self) -> String {
        let (address, port) = (self.address.trim_matches(['[', ']']), self.port);
        if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") }
    }
}

/// Each member's, or why it is not known, by the name that it has in an [`EtcdView`].
pub type Endpoints = BTreeMap<String, Result<EtcdEndpoint, String>>;

/// The address and the port in a URL such as `https://[fd00::5]:2379`.
pub fn address_in(url: &str) -> Option<(&str, u16)> {
    let url = url.trim().trim_end_matches('/');
    let (address, port) = url.split_once("://").map_or(url, |(_, rest)| rest).rsplit_once(':')?;
    Some((address.trim_matches(['[', ']']), port.parse().ok()?))
}

/// One member's own answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberStatus {
    pub id: u64,
    pub cluster_id: u64,
    pub version: Version,
    /// `None` if it knows of no leader.
    pub leader: Option<u64>,
    pub revision: i64,
    pub db_bytes: u64,
    /// What a defragmentation would leave. etcd tells it from 3.4 on.
    pub db_bytes_in_use: Option<u64>,
    /// Why a linearizable read through this member failed. Status alone succeeds without quorum.
    pub read_error: Option<String>,
    /// Such as `NOSPACE`.
    pub alarms: Vec<String>,
    /// The membership as this member knows it.
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    pub id: u64,
    pub name: String,
    pub learner: bool,
    pub peer_urls: Vec<String>,
    pub client_urls: Vec<String>,
}

impl MemberStatus {
    pub fn is_leader(&self) -> bool {
        self.leader == Some(self.id)
    }
}

/// Each member's answers, or why it gave none: by host, or by address where refit knows of no host for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EtcdView(pub BTreeMap<String, Result<MemberStatus, String>>);

impl EtcdView {
    pub fn answers(&self) -> impl Iterator<Item = (&str, &MemberStatus)> {
        self.0.iter().filter_map(|(host, status)| Some((host.as_str(), status.as_ref().ok()?)))
    }

    /// Every voting member that anyone lists, dead ones included, by id.
    pub fn voters(&self) -> BTreeMap<u64, &str> {
        let listed = self.answers().flat_map(|(_, status)| &status.members);
        listed.filter(|member| !member.learner).map(|member| (member.id, member.name.as_str())).collect()
    }

    /// Those that answered. Work on the leader costs an election, so it comes last.
    pub fn followers_first(&self) -> Vec<(&str, &MemberStatus)> {
        let mut members: Vec<_> = self.answers().collect();
        members.sort_by_key(|(_, member)| member.is_leader());
        members
    }

    /// What is wrong with the member on `host`, if anything.
    pub fn member_problem(&self, host: &str) -> Option<String> {
        let problem = match self.0.get(host) {
            None => "was not asked".to_owned(),
            Some(Err(error)) => format!("does not answer: {error}"),
            Some(Ok(status)) if status.leader.is_none() => "knows of no leader".to_owned(),
            Some(Ok(status)) if !status.alarms.is_empty() => format!("has the alarm {}", status.alarms.join(", ")),
            Some(Ok(status)) => format!("cannot serve a read: {}", status.read_error.as_ref()?),
        };
        Some(format!("etcd on {host} {problem}"))
    }

    /// Every reason not to stop a member now. Empty only if all voters are healthy and agree.
    pub fn problems(&self) -> Vec<String> {
        let mut problems: Vec<String> = self.0.keys().filter_map(|host| self.member_problem(host)).collect();
        if !problems.is_empty() {
            return problems;
        }
        let distinct = |of: fn(&MemberStatus) -> Option<u64>| {
            self.answers().map(|(_, status)| of(status)).collect::<BTreeSet<_>>().len()
        };
        match (distinct(|status| Some(status.cluster_id)), distinct(|status| status.leader)) {
            (0, _) => problems.push("no etcd member was found".to_owned()),
            (2.., _) => problems.push("the etcd members belong to different clusters".to_owned()),
            (_, 2..) => problems.push("the etcd members disagree on their leader".to_owned()),
            _ => {}
        }
        for (id, name) in self.voters() {
            if !self.answers().any(|(_, status)| status.id == id) {
                problems.push(format!("etcd member {name:?} ({id:x}) has a vote but runs on no host that refit knows"));
            }
        }
        problems
    }
}

/// What a snapshot file holds, once its digest and structure are verified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotSummary {
    pub revision: i64,
    /// Entries in all buckets, as `etcdutl snapshot status` counts up to 3.5, or the rows of SQLite's one table.
    pub entries: u64,
    /// The CRC-32C that `etcdutl snapshot status` calls the hash. `None` for SQLite.
    pub hash: Option<u32>,
    /// The size of the database, without the trailing digest.
    pub bytes: u64,
    /// The cluster version in the file, such as `3.5.0`.
    pub cluster_version: Option<String>,
}
