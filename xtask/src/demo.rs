//! `cargo xtask demo`

use anyhow::Result;
use refit_lab::{Lab, Prober, Run, Shape, Workload};

use crate::cargo::{build_refit, cargo};

pub fn run() -> Result<()> {
    match Lab::obstacle() {
        None => upgrade_real_nodes(),
        Some(obstacle) => {
            heading(&format!("This upgrade is simulated: {obstacle}"));
            cargo(&["run", "--quiet", "--package=refit-sim", "--example=upgrade"]).run()
        }
    }
}

fn upgrade_real_nodes() -> Result<()> {
    heading("Building refit");
    let refit = build_refit("dev")?;

    heading("Booting three nodes and starting a workload");
    let lab = Lab::boot(Shape::THREE_NODES)?;
    let workload = Workload::deploy(&lab)?;
    println!("\n{}", lab.kubectl(&["get", "nodes,deployments,poddisruptionbudgets"])?);

    let args = lab.upgrade_args();
    heading(&format!("refit {}", args.join(" ")));
    let prober = Prober::start(&workload)?;
    lab.command(&refit)?.args(args).run()?;
    let availability = prober.finish()?;

    heading("The result");
    println!("{}\n\nThe workload: {availability}", lab.kubectl(&["get", "nodes"])?);

    heading("Cleaning up");
    availability.ensure_within_budget()
}

fn heading(text: &str) {
    println!("\n== {text}");
}
