//! Hosts over SSH, and the inventories that name them.

mod inventory;
mod secret;
mod ssh;
mod way_in;

pub use inventory::{Inventory, InventoryError, Login, Route, SshTarget, Sudo};
pub use secret::Secret;
pub use ssh::{NodeBinaryError, Options, Ssh, check_node_binary};
pub use way_in::WayIn;
