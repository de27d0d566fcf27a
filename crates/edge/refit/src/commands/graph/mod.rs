//! `refit graph`

mod files;
mod path;
mod serve;

use anyhow::Result;
use refit_fetch::release::LOCAL_REPOSITORY;
use refit_graph::Severity;

use super::{interruptible, on_runtime};
use crate::{
    cli::{GraphCommand, GraphLintArgs, Output},
    exit::Exit,
    view::{self, graph::Linted},
};

pub fn run(command: GraphCommand, output: Option<Output>) -> Result<Exit> {
    match command {
        GraphCommand::Serve(args) => on_runtime(async |_| serve::run(args).await),
        GraphCommand::Lint(args) => lint(&args, output),
        GraphCommand::Path(args) => interruptible(path::run(&args, output)),
    }
}

fn lint(args: &GraphLintArgs, output: Option<Output>) -> Result<Exit> {
    let data = files::data(&args.data)?;
    let releases = args.releases.as_ref().map(|folder| files::releases(folder, LOCAL_REPOSITORY)).transpose()?;
    let mistakes = refit_graph::lint(&data, releases.as_deref());
    let has_failed = mistakes.iter().any(|mistake| args.strict || mistake.severity != Severity::Warning);
    view::result(output, &Linted::new(&data, releases.as_deref(), mistakes))?;
    Ok(Exit::problem_if(has_failed))
}
