//! refit's command line.

mod cli;
mod commands;
mod exit;
mod live;
mod places;
mod signals;
mod view;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match commands::run(cli::Cli::parse()) {
        Ok(exit) => exit.into(),
        Err(error) => {
            view::error(&refit_model::text::chain(error.as_ref()));
            exit::Exit::CouldNotRun.into()
        }
    }
}
