//! One way to the API: straight to the kubeconfig's address, or a detour through a host.

use std::{sync::Arc, time::Duration};

use kube::{Client, Config};
use refit_remote::WayIn;
use tokio::sync::Mutex;

use crate::{
    direct::{self, Endpoint},
    failure::Failure,
    session::{Session, get_text},
};

pub struct Route {
    /// `None` for the direct route.
    pub detour: Option<Endpoint>,
    pub session: Session,
    /// Makes one call at a time, and so keeps to one connection, and to one server behind a load balancer.
    pub second_opinion: Mutex<Session>,
}

impl Route {
    pub fn direct(mut config: Config, connect_timeout: Duration) -> Self {
        config.connect_timeout = Some(connect_timeout);
        Self::new(None, move || Client::try_from(config.clone()))
    }

    /// The server's certificate must be for the name in `config`, wherever `endpoint` leads.
    pub fn detour(mut config: Config, way_in: Arc<dyn WayIn>, endpoint: Endpoint) -> Self {
        // Whatever a kubeconfig allows for its own way, credentials take no other to a server that is not verified.
        config.accept_invalid_certs = false;
        Self::new(Some(endpoint.clone()), move || direct::client(&config, way_in.clone(), endpoint.clone()))
    }

    fn new(detour: Option<Endpoint>, make: impl Fn() -> kube::Result<Client> + Clone + Send + Sync + 'static) -> Self {
        Self { detour, session: Session::new(make.clone()), second_opinion: Mutex::new(Session::new(make)) }
    }

    pub async fn ready_within(&self, deadline: Duration) -> Result<(), Failure> {
        match self.session.within(deadline, |client| async move { get_text(&client, "/readyz").await.map(drop) }).await
        {
            // The answer lists dozens of checks, of which only the failed ones tell anything.
            Err(Failure::Answered(mut status)) if status.message.contains("[-]") => {
                let failed = status.message.lines().filter_map(|line| line.strip_prefix("[-]")?.split(' ').next());
                status.message = format!("it is not ready, for {}", failed.collect::<Vec<_>>().join(", "));
                Err(Failure::Answered(status))
            }
            outcome => outcome,
        }
    }

    pub fn describe(&self, failure: &Failure) -> String {
        match &self.detour {
            None => format!("directly: {failure}"),
            Some(Endpoint { host, address, port }) => format!("at {address}:{port} from {host}: {failure}"),
        }
    }
}
