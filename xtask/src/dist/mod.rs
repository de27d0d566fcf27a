//! `cargo xtask dist`: everything that a release publishes. `docs/install.md` lists it.

mod archive;
mod chart;
mod platform;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use refit_lab::{Run, repository};
use refit_model::Digest;
use serde_json::json;

use self::archive::Files;
use self::platform::Platform;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMS: &str = "SHA256SUMS";
const SHELLS: [(&str, &str); 3] = [("bash", "refit.bash"), ("zsh", "_refit"), ("fish", "refit.fish")];

#[derive(clap::Args)]
pub struct Options {
    /// A folder that is empty, or that an earlier run has filled [default: target/dist]
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// Only build the programs, as refit-OS-ARCH, for another machine to pack
    #[arg(long, conflicts_with = "programs")]
    build_only: bool,
    /// Build nothing, and pack the programs in this folder; one must be for this machine
    #[arg(long, value_name = "DIR")]
    programs: Option<PathBuf>,
    /// The repository that the image will be pushed to
    #[arg(long, value_name = "NAME", default_value = "registry.example.com/refit")]
    image: String,
    /// Where the archives will be downloaded from, for krew
    #[arg(long, default_value = "https://example.com/refit")]
    url: String,
}

pub fn run(options: &Options) -> Result<()> {
    let programs = match &options.programs {
        Some(folder) => platform::found_in(&std::path::absolute(folder)?),
        None => platform::build_all()?,
    };
    let into = options.into.clone().unwrap_or_else(|| repository().join("target/dist"));
    let absolute = std::path::absolute(&into)?;
    ensure!(
        programs.values().all(|it| it.parent() != Some(&absolute)),
        "--into must be another folder than --programs"
    );
    let earlier = earlier_release(&into)?;
    // A failure then leaves the earlier release whole.
    let packed = tempfile::tempdir()?;
    let staged = packed.path();
    if options.build_only {
        programs.iter().try_for_each(|(platform, path)| fs::copy(path, staged.join(platform.program())).map(drop))?;
    } else {
        pack(&programs, options, staged)?;
    }
    let mut sums = String::new();
    for name in names_in(staged)? {
        sums += &format!("{}  {name}\n", Digest::of_reader(File::open(staged.join(&name))?)?);
    }
    fs::write(staged.join(SUMS), sums)?;

    earlier.iter().try_for_each(|name| fs::remove_file(into.join(name)))?;
    for name in names_in(staged)? {
        fs::copy(staged.join(&name), into.join(&name))?;
        println!("{}", into.join(name).display());
    }
    Ok(())
}

/// The folder is the caller's choice, so only what an earlier run has listed may be removed.
fn earlier_release(folder: &Path) -> Result<Vec<String>> {
    fs::create_dir_all(folder)?;
    let (names, sums) = (names_in(folder)?, fs::read_to_string(folder.join(SUMS)).unwrap_or_default());
    let is_own = |name: &String| name == SUMS || name.starts_with("refit") && sums.contains(&format!("  {name}\n"));
    ensure!(names.iter().all(is_own), "{} holds other files; remove it, or give an empty folder", folder.display());
    Ok(names)
}

fn pack(programs: &BTreeMap<Platform, PathBuf>, options: &Options, into: &Path) -> Result<()> {
    let host = Platform::host();
    let refit =
        programs.get(&host).with_context(|| format!("there is no {}, which does the packing", host.program()))?;
    let (extras, mut of_krew) = (extras(refit, &options.image)?, Vec::new());
    for (platform, program) in programs {
        let (name, mut files) = (format!("refit-{VERSION}-{platform}"), extras.clone());
        files.add_program("refit", program)?;
        // For nodes that are not like the administrator's machine.
        for (other, program) in programs.iter().filter(|(other, _)| other.os == "linux" && *other != platform) {
            files.add_program(&other.program(), program)?;
        }
        let digest = files.write(&name, &into.join(format!("{name}.tar.gz")))?;
        of_krew.push(json!({
            "selector": {"matchLabels": {"os": platform.os, "arch": platform.arch}},
            "uri": format!("{}/{name}.tar.gz", options.url.trim_end_matches('/')),
            "sha256": digest,
            "files": [{"from": format!("{name}/refit*"), "to": "."}, {"from": format!("{name}/LICENSE"), "to": "."}],
            "bin": "refit",
        }));
        if platform.os == "linux" {
            let mut image = Command::new(refit);
            image.args(["image", &format!("{}:{VERSION}", options.image)]);
            image.arg(format!("--program={}={}", platform.arch, program.display()));
            image.arg("--file").arg(into.join(format!("{name}-image.tar"))).text()?;
        }
    }
    chart::files(refit, &options.image)?.write("refit", &into.join(format!("refit-{VERSION}.tgz")))?;
    fs::copy(repository().join("deploy/alerts.yaml"), into.join("refit-alerts.yaml"))?;

    let mut plugin: serde_json::Value = serde_saphyr::from_str(include_str!("../../../deploy/krew.yaml"))?;
    (plugin["spec"]["version"], plugin["spec"]["platforms"]) = (format!("v{VERSION}").into(), of_krew.into());
    Ok(fs::write(into.join("refit.yaml"), serde_saphyr::to_string(&plugin)?)?)
}

/// What every archive has beside its programs.
fn extras(refit: &Path, image: &str) -> Result<Files> {
    let (mut files, pages) = (Files::default(), tempfile::tempdir()?);
    for name in ["LICENSE", "README.md", "deploy/alerts.yaml"] {
        files.add(name, fs::read(repository().join(name))?);
    }
    let values = "deploy/chart/values.yaml";
    files.add(values, fs::read_to_string(repository().join(values))?.replace("@REPOSITORY@", image));
    files.add_folder("docs/", &repository().join("docs"))?;
    for (shell, name) in SHELLS {
        files.add(&format!("completions/{name}"), Command::new(refit).args(["completion", shell]).text()? + "\n");
    }
    Command::new(refit).arg("man-pages").arg(pages.path()).run()?;
    files.add_folder("man/man1/", pages.path())?;
    Ok(files)
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}
