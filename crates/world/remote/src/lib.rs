//! Hosts over SSH or through pods, and the inventories that name them.

mod inventory;
mod pods;
mod secret;
mod ssh;
mod way_in;

pub use inventory::{Inventory, InventoryError, Login, Route, SshTarget, Sudo};
pub use pods::{Exec, Pods};
pub use secret::Secret;
pub use ssh::{NodeBinaryError, Options, Ssh, check_node_binary, files_to_run};
pub use way_in::WayIn;
