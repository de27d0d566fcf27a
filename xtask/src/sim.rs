//! `cargo xtask sim`: storms of faults in the simulator, also on an engine that lacks a safeguard.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use refit_lab::{Run, repository};

use self::Judge::{Checker, Test};
use crate::cargo::cargo;

const STORMS: [&str; 5] = ["test", "--package=refit-sim", "--test=upgrades", "--profile=sim", "storms"];
/// Each safeguard's removal is found within far fewer.
const SEEDS_FOR_A_SAFEGUARD: u64 = 2000;

/// A file under `crates/`, a text in it, and what takes its place.
type Edit = (&'static str, &'static str, &'static str);

/// Who must notice that a safeguard is gone.
enum Judge {
    /// In the storms, by this invariant.
    Checker(usize),
    /// A package, its test program, and a test. For a safeguard whose lack the storms do not show.
    Test(&'static str, &'static str, &'static str),
}

const SAFEGUARDS: [(&str, Judge, &[Edit]); 17] = [
    (
        "staging comes first",
        Checker(1),
        &[(
            "pure/plan/src/scheduler.rs",
            "!memory.is_staged(target)",
            "target.host.starts_with(\"cp\") && !memory.is_staged(target)",
        )],
    ),
    ("the backup", Checker(2), &[("pure/plan/src/gates.rs", "(!is_recent).then(", "false.then(")]),
    (
        "one control-plane node at a time",
        Checker(3),
        &[
            ("pure/plan/src/gates.rs", ".filter(|node| node.is_control_plane())?", ".filter(|_| false)?"),
            ("pure/distro/src/kubeadm/rollouts.rs", "Unavailable::Count(1)", "Unavailable::Count(3)"),
        ],
    ),
    (
        "order and skew",
        Checker(4),
        &[
            ("pure/plan/src/gates.rs", ".filter(|_| !proof.backward)?", ".filter(|_| false)?"),
            ("pure/plan/src/backlog.rs", "rollout.after.contains(&earlier.rollout.name)", "false"),
        ],
    ),
    (
        "the budget of nodes",
        Checker(5),
        &[("pure/plan/src/admission.rs", "self.out_of_service.len() < self.limit", "true")],
    ),
    (
        "the proof",
        Checker(6),
        &[("pure/plan/src/slot.rs", "proof::missing(self.node, &rollout.proof, excused, self.at.snapshot)", "None")],
    ),
    (
        "the settling time",
        Checker(6),
        &[("pure/plan/src/slot.rs", "duration_since(since) < settle", "duration_since(since).is_negative()")],
    ),
    ("workloads come back", Checker(6), &[("pure/plan/src/proof.rs", "(available < wanted)", "false")]),
    (
        "only own cordons are lifted",
        Checker(7),
        &[("pure/plan/src/slot.rs", "if self.node.claim.is_some()", "if self.node.unschedulable")],
    ),
    (
        "a step commits once",
        Checker(8),
        &[(
            "world/host/src/order.rs",
            "matches!(entry.state,",
            "entry.state == StepState::Committed && entry.runs < 2 || matches!(entry.state,",
        )],
    ),
    (
        "a failure halts",
        Checker(9),
        &[("pure/plan/src/backlog.rs", "failure.halts() && failure.rollout == rollout", "false")],
    ),
    ("a wait has a reason", Checker(10), &[("pure/plan/src/scheduler.rs", "waiting = Some(wait);", "")]),
    (
        "the ledger's compare-and-swap",
        Checker(6),
        &[(
            "loop/engine/src/ledger.rs",
            "self.confirmed = None;",
            "let expected = store.load().await?.map(|it| it.revision);",
        )],
    ),
    (
        "the watch on the clock",
        Checker(6),
        &[("loop/engine/src/time.rs", "gap <= LONG_GAP && jump.abs() <= SLIP", "true")],
    ),
    (
        "a displaced engine ends",
        Test("refit-sim", "upgrades", "an_engine_that_wakes"),
        &[("loop/engine/src/ledger.rs", "self.established && ledger.epoch >= own", "false")],
    ),
    (
        "the point of no return",
        Test("refit-sim", "upgrades", "past_its_point_of_no_return"),
        &[("world/host/src/runner.rs", "match entry.forward_only", "match false")],
    ),
    (
        "a host refuses an old epoch",
        Test("refit-host", "steps", "a_lower_epoch_is_fenced"),
        &[("world/host/src/order.rs", "order.epoch >= journal.epoch", "true")],
    ),
];

pub fn storms(first: u64, seeds: u64) -> Result<()> {
    with_seeds(first, seeds).run()
}

/// On a copy of the tree, with a build folder of its own: cargo would take what is built there for the real tree's.
pub fn without_safeguards() -> Result<()> {
    let (copy, mut missed) = (repository().join("target/without-safeguards"), Vec::new());
    fs::create_dir_all(&copy)?;
    let script = r#"git ls-files -z | xargs -0 cp --parents --target-directory "$0""#;
    Command::new("sh").args(["-c", script]).arg(&copy).current_dir(repository()).run()?;
    for (safeguard, judge, edits) in SAFEGUARDS {
        edits.iter().try_for_each(|edit| apply(&copy, edit))?;
        let mut run = match judge {
            Checker(_) => with_seeds(0, SEEDS_FOR_A_SAFEGUARD),
            Test(package, program, test) => {
                cargo(&["test", "--package", package, "--test", program, "--profile=sim", test])
            }
        };
        // Here building takes longer than running.
        run.env("CARGO_PROFILE_SIM_OPT_LEVEL", "1");
        let output = run.current_dir(&copy).env("CARGO_TARGET_DIR", copy.join("target")).output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(said.contains("test result:"), "it does not build without `{safeguard}`:\n{said}");
        let breach = said.lines().find(|line| match judge {
            Checker(invariant) => line.starts_with(&format!("invariant {invariant} is broken")),
            Test(.., test) => line.contains(test) && line.ends_with("FAILED"),
        });
        println!("{safeguard}: {}", breach.unwrap_or("NOT CAUGHT"));
        missed.extend(breach.is_none().then_some(safeguard));
        for (file, ..) in edits {
            fs::copy(repository().join("crates").join(file), copy.join("crates").join(file))?;
        }
    }
    ensure!(missed.is_empty(), "nothing has caught the removal of: {}", missed.join("; "));
    Ok(())
}

fn with_seeds(first: u64, seeds: u64) -> Command {
    let mut command = cargo(&STORMS);
    command.env("REFIT_FIRST_SEED", first.to_string()).env("REFIT_SIM_SEEDS", seeds.to_string());
    command
}

fn apply(tree: &Path, (file, text, other): &Edit) -> Result<()> {
    let path = tree.join("crates").join(file);
    let source = fs::read_to_string(&path).with_context(|| format!("cannot read {file}"))?;
    Ok(fs::write(path, source.replace(text, other))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_safeguard_is_still_where_it_is_removed() {
        for (file, text, _) in SAFEGUARDS.iter().flat_map(|(.., edits)| *edits) {
            assert!(
                fs::read_to_string(repository().join("crates").join(file)).unwrap().contains(text),
                "{file}: {text}"
            );
        }
    }
}
