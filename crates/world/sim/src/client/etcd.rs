//! etcd's members. Their snapshots are empty.

use futures::{StreamExt, stream};
use refit_engine::world::{Etcd, SnapshotStream};
use refit_model::etcd::{EtcdEndpoint, MemberStatus};

use super::Client;

impl Etcd for Client {
    async fn status(&self, endpoint: &EtcdEndpoint) -> Result<MemberStatus, String> {
        self.read(|world| world.etcd_at(endpoint)).await
    }

    async fn snapshot(&self, endpoint: &EtcdEndpoint) -> Result<SnapshotStream, String> {
        match self.status(endpoint).await?.read_error {
            Some(error) => Err(error),
            None => Ok(stream::empty().boxed_local()),
        }
    }
}
