//! The operator, through the binary and with only its own rights. The control plane is real, and the tests play the kubelets.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod image;
mod jobs;
mod pace;
mod pools;
mod releases;
mod stage;
mod statuses;
