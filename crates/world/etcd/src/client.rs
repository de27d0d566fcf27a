//! What the engine asks of etcd's members.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use refit_engine::world::{Etcd, SnapshotStream};
use refit_model::etcd::{EtcdEndpoint, Member, MemberStatus};
use refit_remote::WayIn;

use crate::{connection::Connection, wire};

/// Reaches each member through a host, as a rule with mutual TLS.
///
/// Keys may be PKCS#1, SEC1 or PKCS#8. Certificates must be X.509 v3, and the server's must name the address dialled.
pub struct EtcdClient {
    way_in: Arc<dyn WayIn>,
    /// Connections whose last use was a full success. After anything else the next call reads the certificates again,
    /// since an upgrade may have renewed them.
    idle: Mutex<BTreeMap<EtcdEndpoint, Connection>>,
}

impl EtcdClient {
    pub fn new(way_in: Arc<dyn WayIn>) -> Self {
        Self { way_in, idle: Mutex::default() }
    }

    pub(crate) async fn connect(&self, endpoint: &EtcdEndpoint) -> Result<Connection, String> {
        Connection::open(&self.way_in, endpoint).await
    }

    fn idle(&self) -> MutexGuard<'_, BTreeMap<EtcdEndpoint, Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Etcd for EtcdClient {
    async fn status(&self, endpoint: &EtcdEndpoint) -> Result<MemberStatus, String> {
        let idle = self.idle().remove(endpoint);
        let connection = match idle {
            Some(connection) => connection,
            None => self.connect(endpoint).await?,
        };
        let status = ask(&connection).await?;
        if status.read_error.is_none() {
            self.idle().insert(endpoint.clone(), connection);
        }
        Ok(status)
    }

    async fn snapshot(&self, endpoint: &EtcdEndpoint) -> Result<SnapshotStream, String> {
        // A connection of its own, so that status calls do not queue behind gigabytes.
        let connection = self.connect(endpoint).await?;
        connection.linearizable_read().await.map_err(|error| format!("its snapshot could be stale: {error}"))?;
        connection.snapshot().await
    }
}

/// Only Status has to succeed: the rest fails without quorum, and on a learner.
async fn ask(connection: &Connection) -> Result<MemberStatus, String> {
    let (status, read, alarms, members) =
        futures::join!(connection.status(), connection.linearizable_read(), connection.alarms(), connection.members());
    let status = status?;
    let read_error = read.as_ref().err().or(alarms.as_ref().err()).or(members.as_ref().err()).cloned();
    // Several members may have raised the same alarm.
    let alarms: BTreeSet<String> = alarms.unwrap_or_default().alarms.iter().filter_map(wire::Alarm::name).collect();
    let member = |member: wire::Member| Member {
        id: member.id,
        name: member.name,
        learner: member.is_learner,
        peer_urls: member.peer_urls,
        client_urls: member.client_urls,
    };
    Ok(MemberStatus {
        id: status.header.member_id,
        cluster_id: status.header.cluster_id,
        version: status.version.parse().map_err(|_| format!("it gives {:?} as its version", status.version))?,
        leader: (status.leader != 0).then_some(status.leader),
        revision: status.header.revision,
        db_bytes: status.db_size,
        db_bytes_in_use: (status.db_size_in_use != 0).then_some(status.db_size_in_use),
        read_error,
        alarms: alarms.into_iter().collect(),
        members: members.unwrap_or_default().members.into_iter().map(member).collect(),
    })
}
