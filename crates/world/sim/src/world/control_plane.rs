//! API servers and etcd members, and when they make a working API.

use std::{collections::BTreeMap, time::Duration};

use refit_model::{
    Snapshot, Version,
    etcd::{EtcdEndpoint, EtcdView, Member, MemberStatus},
    snapshot::ApiServer,
};

use super::{World, objects::API_DOWN};
use crate::trace::Fact;

pub struct ControlPlane {
    servers: BTreeMap<String, Server>,
    /// Dead ones included, which count towards the quorum that is needed.
    members: Vec<Member>,
    /// By address. Nothing that happens to a node changes them.
    external: EtcdView,
}

/// One node's static pods. Outages may overlap, so each pod counts those under way.
struct Server {
    version: Version,
    api_outages: u32,
    etcd_outages: u32,
    /// Which of the two it has. One that it lacks still counts outages, as the node's.
    has_api: bool,
    has_etcd: bool,
    /// They live in a service that does not start, which counts as one outage of both.
    is_stopped: bool,
    /// Its member's answers, but for those that depend on the others.
    member: MemberStatus,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StaticPods {
    ApiServer,
    Etcd,
    Both,
}

impl ControlPlane {
    /// A server that does not answer stays down unless it `recovers`, and is then at the `assumed` version.
    pub fn new(snapshot: &Snapshot, assumed: impl Fn(&str) -> Version, recovers: impl Fn(&str) -> bool) -> Self {
        let (etcd, external) = snapshot
            .etcd
            .iter()
            .flat_map(|etcd| etcd.0.clone())
            .partition(|(name, _)| snapshot.nodes.contains_key(name));
        let (etcd, external) = (EtcdView(etcd), EtcdView(external));
        let witness = etcd.answers().map(|(_, status)| status).next();
        let mut members = witness.map(|status| status.members.clone()).unwrap_or_default();
        let mut servers = BTreeMap::new();
        for (node, spare_id) in snapshot.control_plane().zip(1..) {
            let host = &node.name;
            let api = snapshot.api_servers.get(host).and_then(|server| server.as_ref().ok());
            let answer = etcd.0.get(host).and_then(|status| status.as_ref().ok());
            let member = answer.cloned().unwrap_or_else(|| MemberStatus {
                id: members.iter().find(|member| member.name == *host).map_or(spare_id, |member| member.id),
                cluster_id: witness.map_or(0, |status| status.cluster_id),
                version: witness.map_or(Version::new(3, 5, 0), |status| status.version.clone()),
                leader: None,
                revision: 0,
                db_bytes: 0,
                db_bytes_in_use: None,
                read_error: None,
                alarms: Vec::new(),
                members: Vec::new(),
            });
            let (has_api, has_etcd) = (node.runs_api_server(), node.runs_etcd() && external.0.is_empty());
            if witness.is_none() && has_etcd {
                members.push(Member { id: member.id, name: host.clone(), ..Member::default() });
            }
            let outages = |is_up: bool| u32::from(!is_up && !recovers(host));
            let told = if has_api { api.map(|api| &api.version) } else { node.kubelet.as_ref() };
            let server = Server {
                version: told.cloned().unwrap_or_else(|| assumed(host)),
                api_outages: outages(!has_api || api.is_some_and(|api| api.ready)),
                etcd_outages: outages(!has_etcd || answer.is_some()),
                has_api,
                has_etcd,
                is_stopped: false,
                member,
            };
            servers.insert(host.clone(), server);
        }
        Self { servers, members, external }
    }

    /// `None` without a quorum.
    fn leader(&self) -> Option<u64> {
        let voters = || self.members.iter().filter(|member| !member.learner).map(|member| member.id);
        let is_up = |id: &u64| self.servers.values().any(|server| server.serves_etcd() && server.member.id == *id);
        voters().find(is_up).filter(|_| 2 * voters().filter(is_up).count() > voters().count())
    }

    fn has_datastore(&self) -> bool {
        self.members.is_empty() || self.leader().is_some()
    }
}

impl World {
    /// Each API server talks to the etcd member beside it.
    pub fn api_is_up(&self) -> bool {
        let mut servers = self.control_plane.servers.values();
        self.api_outages == 0
            && servers.any(|server| server.serves_api() && server.etcd_outages == 0)
            && self.control_plane.has_datastore()
    }

    pub fn api_server(&self, host: &str) -> Result<ApiServer, String> {
        let server = self.control_plane.servers.get(host).filter(|server| server.serves_api()).ok_or(API_DOWN)?;
        let ready = server.etcd_outages == 0 && self.control_plane.has_datastore();
        Ok(ApiServer { version: server.version.clone(), ready })
    }

    pub fn etcd_at(&self, endpoint: &EtcdEndpoint) -> Result<MemberStatus, String> {
        self.etcd_member(
            if self.control_plane.external.0.is_empty() { endpoint.host.clone() } else { endpoint.authority() }
                .as_str(),
        )
    }

    pub fn etcd_member(&self, host: &str) -> Result<MemberStatus, String> {
        if let Some(answer) = self.control_plane.external.0.get(host) {
            return answer.clone();
        }
        let server = self.control_plane.servers.get(host).filter(|server| server.serves_etcd()).ok_or(API_DOWN)?;
        let (leader, members) = (self.control_plane.leader(), self.control_plane.members.clone());
        let read_error = leader.is_none().then(|| "etcdserver: no leader".to_owned());
        Ok(MemberStatus { leader, read_error, members, ..server.member.clone() })
    }

    pub fn oldest_api_server(&self) -> Option<Version> {
        self.control_plane.servers.values().map(|server| &server.version).min().cloned()
    }

    pub(super) fn is_control_plane(&self, host: &str) -> bool {
        self.control_plane.servers.contains_key(host)
    }

    pub(super) fn upgrade_api_server(&mut self, host: &str, version: Version) {
        if let Some(server) = self.control_plane.servers.get_mut(host) {
            server.version = version;
        }
        self.stop_static_pods(host, StaticPods::ApiServer, self.timings.static_pod_restart);
    }

    pub(super) fn set_server_stopped(&mut self, host: &str, stopped: bool) {
        let server = self.control_plane.servers.get_mut(host);
        if server.is_some_and(|server| std::mem::replace(&mut server.is_stopped, stopped) != stopped) {
            self.count_outage(host, StaticPods::Both, if stopped { 1 } else { -1 });
        }
    }

    /// Both at once. Does nothing on a worker.
    pub(super) fn restart_server(&mut self, host: &str, version: &Version, etcd: Option<Version>) {
        if let Some(server) = self.control_plane.servers.get_mut(host) {
            server.version = version.clone();
            server.member.version = etcd.unwrap_or(server.member.version.clone());
        }
        self.stop_static_pods(host, StaticPods::Both, self.timings.static_pod_restart);
        self.set_server_stopped(host, false);
    }

    /// Does nothing on a worker.
    pub(super) fn stop_static_pods(&mut self, host: &str, pods: StaticPods, outage: Duration) {
        self.count_outage(host, pods, 1);
        let host = host.to_owned();
        self.after(outage, move |world| world.count_outage(&host, pods, -1));
    }

    pub(super) fn note_servers(&mut self) {
        let servers = self.control_plane.servers.iter();
        let facts: Vec<_> = servers.map(|(host, server)| server.fact(host)).collect();
        facts.into_iter().for_each(|fact| self.note(fact));
    }

    fn count_outage(&mut self, host: &str, pods: StaticPods, change: i32) {
        let Some(server) = self.control_plane.servers.get_mut(host) else { return };
        if pods != StaticPods::Etcd {
            server.api_outages = server.api_outages.saturating_add_signed(change);
        }
        if pods != StaticPods::ApiServer {
            server.etcd_outages = server.etcd_outages.saturating_add_signed(change);
        }
        let fact = server.fact(host);
        self.note(fact);
    }
}

impl Server {
    fn serves_api(&self) -> bool {
        self.has_api && self.api_outages == 0
    }

    fn serves_etcd(&self) -> bool {
        self.has_etcd && self.etcd_outages == 0
    }

    fn fact(&self, host: &str) -> Fact {
        let (api_up, etcd_up) = (self.api_outages == 0, self.etcd_outages == 0);
        Fact::Server { host: host.to_owned(), version: self.version.clone(), api_up, etcd_up }
    }
}
