//! Real Kubernetes for tests. `docs/testing.md` is the manual.
//!
//! - [`Light`] is a control plane on loopback, and needs no root.
//! - [`Lab`] is a kubeadm cluster of real nodes. A [`Workload`] runs on it, and a [`Prober`] watches that.
//! - [`Scenario`] is a lab, the refit binary under test, and the log of what it said.

mod hub;
mod lab;
mod light;
mod node;
mod paths;
mod prober;
mod process;
mod scenario;
mod tools;
mod wait;
mod workload;

pub use lab::{Lab, Shape};
pub use light::{Light, free_ports};
pub use node::Node;
pub use paths::{repository, script};
pub use prober::{Availability, Prober};
pub use process::{Run, Tethered};
pub use scenario::{Outcome, Running, Scenario};
pub use tools::{NEW, OLD, Tools, tools};
pub use wait::{wait_for, wait_until};
pub use workload::Workload;
