//! `cargo xtask bench`

mod backup;
mod check;
mod cost;
mod graph;
mod memory;
mod operator;
mod upgrade;
mod why;

use anyhow::{Result, ensure};
use refit_lab::Run;

use crate::cargo::cargo;

type Bench = fn() -> Result<()>;

const BENCHES: [(&str, Bench); 11] = [
    ("backup", backup::run),
    ("check-dump", check::of_dumps),
    ("check-live", check::live),
    ("graph", graph::run),
    ("memory", memory::run),
    ("operator", operator::run),
    ("pass", pass),
    ("rollout", rollout),
    ("snapshot", snapshot),
    ("upgrade", upgrade::run),
    ("why", why::run),
];

pub fn run(filter: &str) -> Result<()> {
    let chosen: Vec<_> = BENCHES.iter().filter(|(name, _)| name.contains(filter)).collect();
    ensure!(!chosen.is_empty(), "no benchmark's name contains `{filter}`");
    for (name, bench) in chosen {
        println!("\n== {name}");
        bench()?;
    }
    Ok(())
}

fn pass() -> Result<()> {
    cargo(&["bench", "--package=refit-plan", "--bench=pass"]).run()
}

fn rollout() -> Result<()> {
    cargo(&["bench", "--package=refit", "--bench=rollout"]).run()
}

fn snapshot() -> Result<()> {
    cargo(&["bench", "--package=refit-cluster", "--bench=snapshot"]).run()
}
