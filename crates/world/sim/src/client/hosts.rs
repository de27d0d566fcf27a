//! The hosts, over a simulated network.

use futures::{StreamExt, stream};
use refit_engine::world::{Hosts, SnapshotStream};
use refit_model::{
    Digest,
    host::{HostError, HostFacts, Probe},
    journal::Journal,
    request::{Order, Request},
    step::Step,
};

use super::{Client, NO_REPLY};
use crate::world::World;

impl Client {
    async fn tell<T>(
        &self,
        host: &str,
        effect: impl FnOnce(&mut World, &str) -> Result<T, HostError> + 'static,
    ) -> Result<T, HostError> {
        let host = host.to_owned();
        let reply = self.send(move |world| effect(world, &host)).await;
        reply.unwrap_or_else(|| Err(HostError::Unreachable(NO_REPLY.to_owned())))
    }
}

impl Hosts for Client {
    /// Simulated hosts are found by name.
    fn introduce(&self, _: &str, _: &[String]) {}

    async fn probe(&self, host: &str, _: &Probe) -> Result<HostFacts, HostError> {
        self.read(|world| Ok(HostFacts { held: world.held.contains(host), ..world.probe(host)? })).await
    }

    async fn stage(&self, host: &str, steps: &[Step]) -> Result<(), HostError> {
        let (transfer, steps) = (self.read(|world| world.timings.stage.draw(&mut world.random)).await, steps.to_vec());
        self.pass(transfer).await;
        self.tell(host, |world, host| world.stage(host, steps)).await
    }

    async fn start(&self, host: &str, order: &Order) -> Result<Journal, HostError> {
        let order = order.clone();
        self.tell(host, |world, host| world.start(host, order)).await
    }

    async fn archive(&self, host: &str, _: &[String]) -> Result<Vec<u8>, HostError> {
        self.read(|world| world.reach(host).map(|_| Vec::new())).await
    }

    async fn copy_database(&self, host: &str, _: &str) -> Result<SnapshotStream, HostError> {
        self.read(|world| world.reach(host).map(|_| stream::empty().boxed_local())).await
    }

    async fn tidy(&self, host: &str, blobs: &[Digest], steps: &[String]) -> Result<(), HostError> {
        let request = Request::Tidy { blobs: blobs.to_vec(), steps: steps.to_vec() };
        self.tell(host, |world, host| world.serve(host, request).map(drop)).await
    }
}
