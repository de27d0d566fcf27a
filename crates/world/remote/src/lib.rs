//! Hosts over SSH, and the inventories that name them.

mod inventory;
mod secret;
mod ssh;
mod way_in;

pub use inventory::{Inventory, InventoryError, Login, Route, SshTarget, Sudo};
pub use secret::Secret;
pub use ssh::{Options, Ssh};
pub use way_in::WayIn;
