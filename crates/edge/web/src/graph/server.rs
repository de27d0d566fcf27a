//! HTTP/1 connections, bounded in number, size and time.

use std::{convert::Infallible, future::ready, pin::pin, sync::Arc, time::Duration};

use http_body_util::Full;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::Site;

/// Further ones wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 1024;
const MAX_HEAD_BYTES: usize = 16 << 10;
/// For a request's head, also on an idle connection, and for the last answer of one that is being closed.
const PATIENCE: Duration = Duration::from_secs(30);
/// So that a client that has stopped reading gives its place up.
const LIFETIME: Duration = Duration::from_secs(300);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Serves until it is dropped, which closes all connections.
pub async fn serve(listener: TcpListener, site: Arc<Site>) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => _ = connections.spawn(converse(stream, Arc::clone(&site))),
                // The client has gone, or descriptors have run out. Both pass.
                Err(_) => sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

/// An error here is the client's or the network's, and ends only this connection.
async fn converse(stream: TcpStream, site: Arc<Site>) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(move |request| ready(Ok::<_, Infallible>(site.answer(&request).map(Full::new))));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES).half_close(true);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if timeout(LIFETIME, &mut connection).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(PATIENCE, connection).await;
    }
}
