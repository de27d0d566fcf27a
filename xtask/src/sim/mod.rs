//! `cargo xtask sim`: storms of faults in the simulator, also on an engine that lacks a safeguard.

mod safeguards;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use refit_lab::{Run, repository};

use self::safeguards::{
    Edit,
    Judge::{Checker, Test},
    SAFEGUARDS,
};
use crate::cargo::cargo;

const STORMS: [&str; 5] = ["test", "--package=refit-sim", "--test=upgrades", "--profile=sim", "storms"];
/// Each safeguard's removal is found within far fewer.
const SEEDS_FOR_A_SAFEGUARD: u64 = 2000;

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
