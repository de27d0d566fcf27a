//! The rules that turn what was seen into findings: before an upgrade (`check`), and for one that is stuck (`why`).

mod check;
mod manual;
mod text;
pub mod why;

pub use check::{Context, ETCD_DOWNGRADE, ETCD_UNHEALTHY, RULES, Rule, api, check, rehearsal, request};
pub use manual::{Explanation, explanations, manual};
