//! What a restore stops, changes and starts on one host.

use std::time::Duration;

use refit_model::{etcd::EtcdEndpoint, step::Op};

use crate::etcd_host::EtcdHost;

/// One unit on one host, and what goes with it.
#[derive(Clone, Debug)]
pub struct Part {
    pub host: String,
    pub unit: String,
    /// Programs that run on without the unit, by name and port, in the order in which they are ended.
    pub outlivers: Vec<(String, u16)>,
    /// It comes up only once another server has.
    pub awaits_servers: bool,
    /// The name or the address that it finds that server at, and its own.
    pub joins: Option<String>,
    pub addresses: Vec<String>,
    pub api_server: Option<(String, u16)>,
    /// The file with the certificate that the cluster publishes as its authority.
    pub authority: Option<String>,
    pub data: Option<Data>,
}

#[derive(Clone, Debug)]
pub enum Data {
    Member(Box<EtcdHost>),
    Embedded(Embedded),
}

/// The datastore of a k3s or RKE2 server.
#[derive(Clone, Debug)]
pub struct Embedded {
    pub db: String,
    pub program: String,
    pub member: EtcdEndpoint,
    /// What `db` holds now, which may be neither.
    pub has_member: bool,
    pub has_sqlite: bool,
}

impl Part {
    pub(crate) fn new(host: &str, unit: &str) -> Self {
        let (host, unit) = (host.to_owned(), unit.to_owned());
        Self {
            host,
            unit,
            outlivers: Vec::new(),
            awaits_servers: false,
            joins: None,
            addresses: Vec::new(),
            api_server: None,
            authority: None,
            data: None,
        }
    }

    pub fn member(&self) -> Option<&EtcdHost> {
        if let Some(Data::Member(member)) = &self.data { Some(member) } else { None }
    }

    pub fn data_folder(&self) -> Option<String> {
        match self.data.as_ref()? {
            Data::Member(member) => member.data.clone().ok(),
            Data::Embedded(embedded) => Some(embedded.db.clone()),
        }
    }

    pub(super) fn stop(&self) -> Vec<Op> {
        let ends = self.outlivers.iter().map(|(name, port)| Op::EndProgram { name: name.clone(), port: *port });
        std::iter::once(Op::StopUnit { unit: self.unit.clone() }).chain(ends).collect()
    }

    pub fn start(&self, patience: Duration) -> Vec<Op> {
        let restart = Op::RestartUnit { unit: self.unit.clone(), within_seconds: patience.as_secs() };
        vec![Op::ReleaseUnit { unit: self.unit.clone() }, restart]
    }
}
