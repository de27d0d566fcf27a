//! The few messages of `etcdserverpb` that refit uses, with only the fields that it reads or sets.

use bytes::Bytes;
use prost::Message;

pub const STATUS: &str = "/etcdserverpb.Maintenance/Status";
/// An empty request lists the alarms.
pub const ALARM: &str = "/etcdserverpb.Maintenance/Alarm";
pub const SNAPSHOT: &str = "/etcdserverpb.Maintenance/Snapshot";
pub const DEFRAGMENT: &str = "/etcdserverpb.Maintenance/Defragment";
pub const MEMBER_LIST: &str = "/etcdserverpb.Cluster/MemberList";
pub const RANGE: &str = "/etcdserverpb.KV/Range";
pub const COMPACT: &str = "/etcdserverpb.KV/Compact";
pub const TXN: &str = "/etcdserverpb.KV/Txn";

pub const DEACTIVATE: i32 = 2;
pub const NO_SPACE: &str = "NOSPACE";

#[derive(Message)]
pub struct Header {
    #[prost(uint64, tag = "1")]
    pub cluster_id: u64,
    #[prost(uint64, tag = "2")]
    pub member_id: u64,
    #[prost(int64, tag = "3")]
    pub revision: i64,
}

#[derive(Message)]
pub struct StatusResponse {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(string, tag = "2")]
    pub version: String,
    #[prost(uint64, tag = "3")]
    pub db_size: u64,
    /// Zero if the member knows of none.
    #[prost(uint64, tag = "4")]
    pub leader: u64,
    /// Zero before 3.4.
    #[prost(uint64, tag = "9")]
    pub db_size_in_use: u64,
}

#[derive(Message)]
pub struct MemberListResponse {
    #[prost(message, repeated, tag = "2")]
    pub members: Vec<Member>,
}

#[derive(Message)]
pub struct Member {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(string, repeated, tag = "3")]
    pub peer_urls: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub client_urls: Vec<String>,
    #[prost(bool, tag = "5")]
    pub is_learner: bool,
}

#[derive(Message)]
pub struct AlarmResponse {
    #[prost(message, repeated, tag = "2")]
    pub alarms: Vec<Alarm>,
}

#[derive(Message)]
pub struct Alarm {
    #[prost(uint64, tag = "1")]
    pub member_id: u64,
    #[prost(int32, tag = "2")]
    pub kind: i32,
}

impl Alarm {
    pub fn name(&self) -> Option<String> {
        match self.kind {
            0 => None,
            1 => Some(NO_SPACE.to_owned()),
            2 => Some("CORRUPT".to_owned()),
            unknown => Some(format!("number {unknown}")),
        }
    }
}

#[derive(Message)]
pub struct AlarmRequest {
    #[prost(int32, tag = "1")]
    pub action: i32,
    #[prost(uint64, tag = "2")]
    pub member_id: u64,
    #[prost(int32, tag = "3")]
    pub kind: i32,
}

#[derive(Message)]
pub struct CompactionRequest {
    #[prost(int64, tag = "1")]
    pub revision: i64,
    #[prost(bool, tag = "2")]
    pub physical: bool,
}

/// With nothing to compare, it always succeeds.
#[derive(Message)]
pub struct TxnRequest {
    #[prost(message, repeated, tag = "3")]
    pub failure: Vec<RequestOp>,
}

#[derive(Message)]
pub struct RequestOp {
    #[prost(message, optional, tag = "2")]
    pub put: Option<KeyRequest>,
}

/// A put, or a range. That is linearizable, since `serializable` is left out.
#[derive(Message)]
pub struct KeyRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
}

#[derive(Message)]
pub struct SnapshotResponse {
    #[prost(bytes = "bytes", tag = "3")]
    pub blob: Bytes,
}

/// As the database stores each revision of a key.
#[derive(Message)]
pub struct KeyValue {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(int64, tag = "3")]
    pub mod_revision: i64,
    #[prost(bytes = "bytes", tag = "5")]
    pub value: Bytes,
}
