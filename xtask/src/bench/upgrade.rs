//! refit against the documented procedure, each on a fresh lab under the same workload.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use refit_lab::{Availability, Lab, Prober, Run, Shape, Workload, script};

use crate::cargo::build_refit;
use crate::lab::require_lab;
use crate::metadata::items;

struct Measurement {
    total: Duration,
    in_kubeadm: Duration,
    availability: Availability,
}

pub fn run() -> Result<()> {
    require_lab()?;
    let binary = build_refit("release")?;
    let refit = measure(|lab| upgrade_with_refit(lab, &binary))?;
    let by_hand = measure(|_| upgrade_by_hand())?;

    println!("\n{:8} {:>9} {:>12} {:>17} {:>17}", "", "total", "in kubeadm", "outside kubeadm", "fewest replicas");
    for (name, Measurement { total, in_kubeadm, availability }) in [("refit", &refit), ("by hand", &by_hand)] {
        let (total, inside) = (total.as_secs_f64(), in_kubeadm.as_secs_f64());
        println!("{name:8} {total:7.1} s {inside:10.1} s {:15.1} s {:17}", total - inside, availability.minimum);
    }
    println!("\nrefit takes {:.2} times as long (target: at most 1.10)", refit.total.div_duration_f64(by_hand.total));
    Ok(())
}

/// `upgrade` returns the time that it spent inside kubeadm.
fn measure(upgrade: impl FnOnce(&Lab) -> Result<Duration>) -> Result<Measurement> {
    let lab = Lab::boot(Shape::THREE_NODES)?;
    let prober = Prober::start(&Workload::deploy(&lab)?)?;
    let started = Instant::now();
    let in_kubeadm = upgrade(&lab)?;
    Ok(Measurement { total: started.elapsed(), in_kubeadm, availability: prober.finish()? })
}

fn upgrade_with_refit(lab: &Lab, binary: &Path) -> Result<Duration> {
    lab.command(binary)?.args(lab.upgrade_args()).run()?;
    let mut millis = 0;
    for node in lab.nodes() {
        for (_, step) in node.journal_steps()? {
            for timing in items(&step["timings"]) {
                if timing["op"].as_str().is_some_and(|op| op.starts_with("run kubeadm")) {
                    millis += timing["millis"].as_u64().with_context(|| format!("{timing} has no millis"))?;
                }
            }
        }
    }
    ensure!(millis > 0, "the nodes' journals record no run of kubeadm");
    Ok(Duration::from_millis(millis))
}

fn upgrade_by_hand() -> Result<Duration> {
    let millis = script("upgrade-by-hand.sh")?.stderr(Stdio::inherit()).text()?;
    Ok(Duration::from_millis(millis.parse().with_context(|| format!("`{millis}` is not a number"))?))
}
