//! Which pods must leave a node, what their budgets allow, and whether they have anywhere to go.

mod budgets;
mod elsewhere;
pub mod forecast;
mod verdict;

pub use budgets::Budgets;
pub use elsewhere::has_room_elsewhere;
pub use verdict::{Objection, Verdict, verdict};
