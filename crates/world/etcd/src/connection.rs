//! One gRPC connection to one member, on which every wait has a deadline.

use std::{error::Error, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use prost::Message;
use refit_engine::world::SnapshotStream;
use refit_model::etcd::EtcdEndpoint;
use refit_remote::WayIn;
use tonic::{
    Code, Request, Status, Streaming,
    client::Grpc,
    metadata::MetadataValue,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use crate::{credentials, wire};

const CALL_LIMIT: Duration = Duration::from_secs(5);
/// Reading the certificates comes first, and so may have to log in to the host.
const LOGIN_LIMIT: Duration = Duration::from_secs(20);
/// Between two messages of a snapshot.
const STALL_LIMIT: Duration = Duration::from_secs(60);
/// How much of a snapshot may be in flight.
const WINDOW_BYTES: u32 = 8 << 20;

#[derive(Clone)]
pub struct Connection(Grpc<Channel>);

impl Connection {
    pub async fn open(way_in: &Arc<dyn WayIn>, endpoint: &EtcdEndpoint) -> Result<Self, String> {
        let (host, port) = (endpoint.host.clone(), endpoint.port);
        let address = endpoint.address.trim_matches(['[', ']']).to_owned();
        let authority = endpoint.authority();
        let scheme = if endpoint.tls.is_some() { "https" } else { "http" };
        let mut settings = Endpoint::from_shared(format!("{scheme}://{authority}"))
            .map_err(|error| format!("{authority:?} is not an address: {}", deepest(&error)))?
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES);
        if let Some(files) = &endpoint.tls {
            let tls = within(LOGIN_LIMIT, credentials::read(way_in.as_ref(), &host, files))
                .await
                .map_err(|late| format!("reading etcd's certificates on {host}: {}", late.message()))??;
            settings = settings
                .tls_config(tls.domain_name(&address))
                .map_err(|error| format!("using {} with {}: {}", files.certificate, files.key, deepest(&error)))?;
        }

        let way_in = Arc::clone(way_in);
        let dial = tower::service_fn(move |_| {
            let (way_in, host, address) = (Arc::clone(&way_in), host.clone(), address.clone());
            async move { way_in.dial(&host, &address, port).await.map(TokioIo::new) }
        });
        let failed = |error: &(dyn Error + 'static)| format!("connecting to {authority}: {}", deepest(error));
        // With no certificates to read, the dial is what logs in.
        let limit = if endpoint.tls.is_some() { CALL_LIMIT } else { LOGIN_LIMIT };
        let connected = within(limit, settings.connect_with_connector(dial)).await.map_err(|e| failed(&e))?;
        Ok(Self(Grpc::new(connected.map_err(|e| failed(&e))?)))
    }

    pub async fn status(&self) -> Result<wire::StatusResponse, String> {
        self.call(wire::STATUS, Request::new(())).await.map_err(doing("asking for its status"))
    }

    pub async fn members(&self) -> Result<wire::MemberListResponse, String> {
        self.call(wire::MEMBER_LIST, Request::new(())).await.map_err(doing("listing members"))
    }

    pub async fn alarms(&self) -> Result<wire::AlarmResponse, String> {
        self.call(wire::ALARM, needing_leader(())).await.map_err(doing("listing alarms"))
    }

    /// Succeeds only if the member has caught up with a quorum.
    pub async fn linearizable_read(&self) -> Result<(), String> {
        match self.call(wire::RANGE, needing_leader(wire::KeyRequest { key: "health".into() })).await {
            // etcd checks permissions after it has reached the quorum.
            Err(status) if status.code() == Code::PermissionDenied => Ok(()),
            answer => answer.map_err(doing("linearizable read")),
        }
    }

    /// Returns once the history before `revision` is gone from the database.
    pub async fn compact(&self, revision: i64, limit: Duration) -> Result<(), String> {
        let request = needing_leader(wire::CompactionRequest { revision, physical: true });
        match self.call_within(limit, wire::COMPACT, request).await {
            Err(status) if status.message().ends_with("has been compacted") => Ok(()),
            answer => answer.map_err(doing("compacting")),
        }
    }

    pub async fn defragment(&self, limit: Duration) -> Result<(), String> {
        self.call_within(limit, wire::DEFRAGMENT, Request::new(())).await.map_err(doing("defragmenting"))
    }

    pub async fn disarm(&self, alarm: &wire::Alarm) -> Result<(), String> {
        let request = wire::AlarmRequest { action: wire::DEACTIVATE, member_id: alarm.member_id, kind: alarm.kind };
        self.call(wire::ALARM, needing_leader(request)).await.map_err(doing("clearing an alarm"))
    }

    /// Fails where a write would. It writes nothing: etcd holds both branches of a transaction against its quota.
    pub async fn try_writing(&self) -> Result<(), String> {
        let put = wire::RequestOp { put: Some(wire::KeyRequest { key: "health".into() }) };
        let request = needing_leader(wire::TxnRequest { failure: vec![put] });
        self.call(wire::TXN, request).await.map_err(doing("trying a write"))
    }

    pub async fn snapshot(mut self) -> Result<SnapshotStream, String> {
        let start = async {
            self.ready().await?;
            let path = PathAndQuery::from_static(wire::SNAPSHOT);
            self.0.server_streaming(Request::new(()), path, ProstCodec::default()).await
        };
        let response = within(STALL_LIMIT, start).await.flatten().map_err(doing("asking for a snapshot"))?;
        let blobs =
            stream::try_unfold(response.into_inner(), async |mut messages: Streaming<wire::SnapshotResponse>| {
                let next = within(STALL_LIMIT, messages.message()).await.flatten();
                Ok(next.map_err(doing("receiving the snapshot"))?.map(|message| (message.blob, messages)))
            });
        Ok(blobs.boxed_local())
    }

    async fn call<Q, A>(&self, method: &'static str, request: Request<Q>) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.call_within(CALL_LIMIT, method, request).await
    }

    async fn call_within<Q, A>(&self, limit: Duration, method: &'static str, request: Request<Q>) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut connection = self.clone();
        let call = async {
            connection.ready().await?;
            connection.0.unary(request, PathAndQuery::from_static(method), ProstCodec::default()).await
        };
        Ok(within(limit, call).await??.into_inner())
    }

    async fn ready(&mut self) -> Result<(), Status> {
        self.0.ready().await.map_err(|error| Status::unavailable(deepest(&error)))
    }
}

/// Makes a member that knows of no leader say so at once, where it would otherwise wait for one.
fn needing_leader<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("hasleader", MetadataValue::from_static("true"));
    request
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Status> {
    let late = |_| Status::deadline_exceeded(format!("no answer within {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)
}

fn doing(operation: &'static str) -> impl Fn(Status) -> String {
    move |status| format!("{operation}: {}", deepest(&status))
}

/// The layers above the deepest cause say only "transport error".
fn deepest(error: &(dyn Error + 'static)) -> String {
    let cause = refit_model::text::deepest(error);
    match cause.downcast_ref::<Status>() {
        Some(status) if status.message().is_empty() => status.code().to_string(),
        Some(status) => status.message().to_owned(),
        None => cause.to_string(),
    }
}
