//! The operator in the cluster, with only its own rights and no SSH.

mod plans;
mod upgrade;
