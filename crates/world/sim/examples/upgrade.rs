//! Prints a simulated upgrade of three nodes: the real engine and journal runner, on a virtual clock.

use std::{cell::RefCell, collections::BTreeMap, process::ExitCode, time::Duration};

use refit_engine::{Event, Outcome};
use refit_model::{Version, policy::Policy, text::counted};
use refit_sim::{Timings, dry_run, sample};

fn main() -> ExitCode {
    let target = Version::new(1, 34, 3);
    println!("Simulating {} to {target} on one control-plane node and two workers.", sample::VERSION);
    let last_said = RefCell::new(BTreeMap::new());
    let report = |at, event| {
        for (subject, text) in lines(event) {
            if last_said.borrow_mut().insert(subject.clone(), text.clone()).as_ref() != Some(&text) {
                println!("{}  {subject:<9} {text}", clock(at));
            }
        }
    };
    let forecast = dry_run(
        sample::cluster(1, 2),
        sample::setup(sample::goal(&[target]), Policy::default()),
        Timings::default(),
        report,
    );
    if forecast.outcome != Outcome::Completed {
        eprintln!("The simulated upgrade did not complete: {:?}", forecast.outcome);
        return ExitCode::FAILURE;
    }
    println!(
        "Completed in {} of simulated time, with {}.",
        clock(forecast.duration),
        counted(forecast.evictions, "eviction")
    );
    ExitCode::SUCCESS
}

/// What an event says, and about what.
fn lines(event: Event) -> Vec<(String, String)> {
    let of_cluster = |text| vec![("cluster".to_owned(), text)];
    match event {
        Event::Progress(progress) => {
            let nodes = progress.nodes.into_iter();
            nodes.filter_map(|node| Some((node.node, format!("{}: {}", node.phase, node.waiting?)))).collect()
        }
        Event::Staged { host } => vec![(host, "staged".to_owned())],
        Event::NodeDone { host, rollout } => vec![(host, format!("done with {rollout}"))],
        Event::BackedUp(backup) => of_cluster(format!("backed up as {}", backup.name)),
        Event::Hindered { reason } => of_cluster(reason),
        Event::Recovered => of_cluster("the API server answers again".to_owned()),
        Event::Failed(failure) => of_cluster(failure.message),
        _ => Vec::new(),
    }
}

fn clock(time: Duration) -> String {
    format!("{:02}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}
