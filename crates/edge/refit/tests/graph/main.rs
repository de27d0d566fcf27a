//! `refit graph`, and the client against it, against servers that misbehave, and with a real Prometheus.
#![allow(clippy::unwrap_used)]

mod canned;
mod client;
mod commands;
mod publisher;
