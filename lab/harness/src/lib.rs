//! Real Kubernetes for tests. `docs/testing.md` is the manual.

mod light;
mod paths;
mod process;
mod tools;
mod wait;

pub use light::{Light, free_ports};
pub use process::{Run, Tethered};
pub use tools::{NEW, OLD, Tools, tools};
pub use wait::{wait_for, wait_until};
