//! Which operator works: one of refit's, and none beside system-upgrade-controller.

use std::convert::Infallible;

use refit_engine::{Event, release_lease, with_lease};
use refit_model::json::name_of;
use serde_json::Value;
use tokio::time::sleep;

use super::{Operator, RETRY_AFTER};
use crate::{live::SystemClock, view};

impl Operator<'_> {
    pub(super) async fn run(&self) -> Infallible {
        if self.args.observe {
            return self.serve().await;
        }
        let leader = self.live.cluster.lease(&self.args.place.namespace, &self.contract.controller);
        let tell = |event| match event {
            Event::Following { holder } => view::note(&format!("standing by, while {holder} leads")),
            other => self.notices.log(other),
        };
        loop {
            self.until_old_controller(false).await;
            tokio::select! {
                _ = with_lease(&leader, &SystemClock, &self.holder, &tell, self.serve()) => view::warning("another operator leads"),
                () = self.until_old_controller(true) => {}
            }
            self.metrics.lead(false);
            self.step_down().await;
        }
    }

    /// One that elects no leader heeds no Lease.
    async fn until_old_controller(&self, is_running: bool) {
        let mut has_told = false;
        loop {
            let old = self.live.cluster.list(&self.in_namespace("api/v1", "pods"), None).await;
            self.metrics.is_ready(old.is_ok());
            match old.map(|pods| pods.iter().find_map(old_controller)) {
                Ok(old) if old.is_some() == is_running => return,
                Ok(Some(name)) if !std::mem::replace(&mut has_told, true) => view::warning(&format!(
                    "pod {name} runs system-upgrade-controller, so refit does nothing; scale that to zero"
                )),
                Err(error) if !is_running => view::warning(&error.to_string()),
                _ => {}
            }
            sleep(RETRY_AFTER).await;
        }
    }

    pub(super) async fn step_down(&self) {
        let (cluster, namespace) = (&self.live.cluster, &self.args.place.namespace);
        if !self.args.observe {
            release_lease(cluster, &SystemClock, &self.holder).await;
            release_lease(&cluster.lease(namespace, &self.contract.controller), &SystemClock, &self.holder).await;
            self.live.close_pods().await;
        }
    }
}

fn old_controller(pod: &Value) -> Option<String> {
    let is_old = |container: &Value| {
        let name = container["image"].as_str().and_then(|image| image.rsplit('/').next()?.split([':', '@']).next());
        name.is_some_and(|name| name.ends_with("system-upgrade-controller"))
    };
    let has_ended = matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    (!has_ended && pod["spec"]["containers"].as_array()?.iter().any(is_old)).then(|| name_of(pod).to_owned())
}
