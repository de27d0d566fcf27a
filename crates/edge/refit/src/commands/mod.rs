//! One module for each command.

mod check;
mod control;
mod etcd;
mod graph;
mod health;
mod image;
mod install;
mod operation;
mod preview;
mod questions;
mod rehearse;
mod release;
mod restore;
mod rollback;
mod shell;
mod status;
mod ui;
mod upgrade;
mod why;

use std::io;

use anyhow::{Context, Result, anyhow, ensure};
pub use image::IMAGE_PROGRAM;
use refit_cluster::ConnectError;
use refit_model::control::Intervention;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
pub use upgrade::{Prepared, get_ready, holder};

use crate::{
    cli::{Cli, ClusterArgs, Command, HostCommand, Output, Reach, Settings},
    exit::Exit,
    signals::Signals,
};

pub fn run(Cli { command, output, cluster, .. }: Cli, settings: &Settings) -> Result<Exit> {
    if !matches!(command, Command::Check(_)) {
        ensure!(cluster.context.len() <= 1, "only `refit check` takes several --context; give one");
        ensure!(
            !matches!(output, Some(Output::Markdown | Output::Junit)),
            "only `refit check` prints that format; give -o json or -o yaml"
        );
    }
    ensure!(
        output != Some(Output::Html) || matches!(command, Command::Check(_) | Command::Status(_) | Command::Why { .. }),
        "only `refit check`, `why` and `status` print a page; give -o json or -o yaml"
    );
    let call = Call { cluster: &cluster, output, settings };
    let control = |wish, reach: Reach| on_runtime(async |signals| control::run(wish, &reach, call, signals).await);
    match command {
        Command::Host(command) => host(command),
        Command::Check(args) if !args.machine_config.is_empty() => preview::run(&args.machine_config, &cluster, output),
        Command::Check(args) if !args.from.is_empty() => check::of_files(&args, &cluster, output),
        Command::Check(args) => interruptible(check::of_clusters(&args, &cluster, output)).map_err(or_a_dump),
        Command::Upgrade(args) if !args.from.is_empty() => upgrade::from_files(&args, output),
        Command::Upgrade(args) => on_runtime(async |signals| upgrade::run(&args, call, signals).await),
        Command::Status(args) if !args.from.is_empty() => status::of_files(&args.from, output),
        Command::Status(args) => interruptible(status::run(&args, &cluster, output)).map_err(or_a_dump),
        Command::Why { paths, from, .. } if paths.len() + from.len() > 0 => {
            why::of_files(&[paths, from].concat(), output)
        }
        Command::Why { look, .. } => interruptible(why::of_cluster(&look, &cluster, output)).map_err(or_a_dump),
        Command::Gather(args) => interruptible(why::gather(&args, &cluster, output)),
        Command::Explain { rule } => why::explain(rule.as_deref(), output),
        Command::Ui(args) => on_runtime(async |signals| ui::run(&args, call, signals).await),
        Command::Completion { shell } => shell::completion(shell),
        Command::ManPages { folder } => shell::man_pages(&folder),
        Command::Pause(reach) => control(Intervention::Pause, reach),
        Command::Resume(reach) => control(Intervention::Resume, reach),
        Command::Retry { node, reach } => control(Intervention::Retry(node), reach),
        Command::Skip { node, reach } => control(Intervention::Skip(node), reach),
        Command::Abort(reach) => control(Intervention::Abort, reach),
        Command::Rollback(args) => on_runtime(async |signals| rollback::run(&args, call, signals).await),
        Command::Operator(args) => {
            on_runtime(async |signals| crate::operator::run(&args, &cluster, settings, signals).await)
        }
        Command::Install(args) => interruptible(install::run(&args, &cluster, output)),
        Command::Uninstall(place) => interruptible(install::uninstall(&place, &cluster, output)),
        Command::Image(args) => interruptible(image::run(&args, output)),
        Command::Release(command) => interruptible(release::run(&command, output)),
        Command::Graph(command) => graph::run(command, output),
        Command::Etcd(command) => on_runtime(async |signals| etcd::run(&command, call, signals).await),
    }
}

fn or_a_dump(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(missing @ ConnectError::NoKubeconfig { .. }) => anyhow!("{missing}; or read a dump with --from PATH"),
        _ => error,
    }
}

/// What any command is given.
#[derive(Clone, Copy)]
struct Call<'a> {
    cluster: &'a ClusterArgs,
    output: Option<Output>,
    settings: &'a Settings,
}

fn host(command: HostCommand) -> Result<Exit> {
    match command {
        HostCommand::Serve => refit_host::entry::serve()?,
        HostCommand::Receive { digest } => refit_host::entry::receive(digest)?,
        HostCommand::Enter { program, arguments } => {
            refit_host::enter(&program, &arguments).context("cannot enter the host")?
        }
        HostCommand::Sleep { seconds } => std::thread::sleep(std::time::Duration::from_secs(seconds)),
        HostCommand::Resume => refit_host::entry::resume()?,
        HostCommand::CopyDatabase { path, scratch } => refit_sqlite::copy(&path, &scratch, &mut io::stdout().lock())?,
    }
    Ok(Exit::Fine)
}

/// A signal drops the work rather than ending the process, so that connections close and partial files go.
fn interruptible(work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    on_runtime(async |signals| signals.unless_caught(work).await.unwrap_or_else(Ok))
}

fn on_runtime(work: impl AsyncFnOnce(&mut Signals) -> Result<Exit>) -> Result<Exit> {
    allow_many_connections();
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let result = runtime.block_on(async { work(&mut Signals::catch()?).await });
    // A prompt that was interrupted still blocks its thread.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    crate::places::state().iter().for_each(|state| refit_store::clear_own_scratch(state));
    result
}

/// Each host costs a few descriptors, and macOS starts programs with 256.
fn allow_many_connections() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(10_240);
    if current.is_some_and(|current| current < wanted) {
        // Small clusters do without.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
