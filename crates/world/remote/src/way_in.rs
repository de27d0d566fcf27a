//! Reaching what listens or lies on a host, since ports such as etcd's are rarely open to the outside.

use futures::future::BoxFuture;
use refit_model::host::HostError;
use tokio::net::UnixStream;

pub trait WayIn: Send + Sync + 'static {
    /// A connection to `address` and `port` as `host` sees them. It closes when the stream is dropped.
    fn dial<'a>(&'a self, host: &'a str, address: &'a str, port: u16) -> BoxFuture<'a, Result<UnixStream, HostError>>;

    /// Whether it goes through the API itself, and so is no way round an outage of that.
    fn needs_the_api(&self) -> bool {
        false
    }

    /// A small file, read as root. It may hold a key, so it goes nowhere but to the caller.
    fn read<'a>(&'a self, host: &'a str, path: &'a str) -> BoxFuture<'a, Result<Vec<u8>, HostError>>;
}
