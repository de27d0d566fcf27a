//! What only a live cluster has: kubeconfigs, the API's own forms, restarts and broken networks.

mod conversion;
mod detours;
mod kubeconfig;
mod objects;
mod outage;
mod refusals;
mod scene;
mod stored;
#[path = "../support/mod.rs"]
mod support;
