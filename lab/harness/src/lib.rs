//! Real Kubernetes for tests. `docs/testing.md` is the manual.
//!
//! - [`Light`] is a control plane on loopback, and needs no root.
//! - [`Lab`] is a kubeadm cluster of real nodes. A [`Workload`] runs on it, and a [`Prober`] watches that.
//! - A [`Hold`] stops a node at a chosen moment, so that a fault need not race it.
//! - A [`StandIn`] makes its nodes look like those of k3s or RKE2.
//! - [`S3`] is a real object store, and an [`AgeKey`] is made and used by the real `age`.
//! - A [`MachineSet`] stands in for the controllers that make and remove machines.
//! - [`Prometheus`] is a real one, on loopback.
//! - A [`Browser`] is real Chromium, and a [`Dist`] is a packed release.
//! - An [`Operator`] is refit's, installed in a lab, and a [`Webhook`] hears from it.
//! - [`Scenario`] is a lab, the refit binary under test, and the log of what it said.

mod age;
mod browser;
mod dist;
mod generated;
mod hold;
mod hub;
mod jump_host;
mod lab;
mod light;
mod machine_set;
pub mod made_up;
mod node;
mod operator;
mod outages;
mod paths;
mod prober;
mod process;
mod prometheus;
mod rancher;
pub mod releases;
mod s3;
mod scenario;
mod tools;
mod wait;
mod webhook;
mod workload;

pub use age::AgeKey;
pub use browser::{Browser, Key};
pub use dist::Dist;
pub use generated::assert_current;
pub use hold::{Hold, Moment};
pub use jump_host::JumpHost;
pub use lab::{Lab, Setup, Shape};
pub use light::{Light, free_ports};
pub use machine_set::{Kubectl, MachineApi, MachineSet, Provider};
pub use node::Node;
pub use operator::Operator;
pub use outages::{OutageWatcher, Outages};
pub use paths::{repository, script};
pub use prober::{Availability, Prober};
pub use process::{Run, Tethered};
pub use prometheus::Prometheus;
pub use rancher::StandIn;
pub use s3::S3;
pub use scenario::{Outcome, Running, Scenario};
pub use tools::{NEW, OLD, Tools, programs, tools};
pub use wait::{ensure_stays, wait_for, wait_until};
pub use webhook::Webhook;
pub use workload::Workload;
