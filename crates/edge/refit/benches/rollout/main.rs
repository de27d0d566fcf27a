//! refit against `kubectl drain`, on a real control plane with simulated kubelets. `docs/performance.md` has the method.
//!
//! `REFIT_BENCH_NODES`, `REFIT_BENCH_SEED` and `REFIT_BENCH_ONLY` are for tuning.
#![allow(clippy::unwrap_used)]

mod contenders;
mod kubelets;
mod site;
mod workload;

use std::{env, time::Duration};

use anyhow::Result;
use site::Site;
use workload::Workload;

type Contender = fn(&Site) -> Result<Duration>;

const CONTENDERS: [(&str, Contender); 3] =
    [("refit", contenders::refit), ("window", contenders::window), ("batches", contenders::batches)];

fn main() -> Result<()> {
    let number = |name, by_default| env::var(name).map_or(Ok(by_default), |it| it.parse());
    let workload = Workload { nodes: number("REFIT_BENCH_NODES", 200)?, seed: number("REFIT_BENCH_SEED", 1)? as u64 };
    let steps: Duration = workload.node_names().iter().map(|node| workload.step(node)).sum();
    let (bound, mut own) = (steps / workload.width() as u32, None);
    println!("{} nodes and {} pods; the bound is {bound:.0?}", workload.nodes, workload.pods());

    for (name, contender) in
        CONTENDERS.iter().filter(|it| env::var("REFIT_BENCH_ONLY").ok().is_none_or(|only| only.contains(it.0)))
    {
        let site = Site::build(workload)?;
        let forecast = (*name == "refit").then(|| contenders::forecast(&site)).transpose()?;
        let time = contender(&site)?;
        let evictions = f64::from(site.seen().evictions()) / workload.pods() as f64;
        println!(
            "{name}: {time:.0?}, {:.2} times the bound, {evictions:.2} evictions a pod",
            time.div_duration_f64(bound)
        );
        if let Some(forecast) = forecast {
            println!("  its forecast was {forecast:.0?}, {:.2} of that", forecast.div_duration_f64(time));
            own = Some(time);
        } else if let Some(own) = own {
            println!("  refit takes {:.2} of that", own.div_duration_f64(time));
        }
    }
    Ok(())
}
