//! Hosts over SSH, and the inventories that name them.

mod way_in;

pub use way_in::WayIn;
