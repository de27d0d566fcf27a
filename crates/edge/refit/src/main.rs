//! refit's command line.

mod cli;
mod commands;
mod evidence;
mod exit;
mod herald;
mod hooks;
mod input;
mod listing;
mod live;
mod on_hosts;
mod operator;
mod places;
mod queries;
mod rehearsal;
mod safeguards;
mod sight;
mod signals;
mod site;
mod version;
mod view;

use std::process::ExitCode;

fn main() -> ExitCode {
    match cli::read().and_then(|(cli, settings)| commands::run(cli, &settings)) {
        Ok(exit) => exit.into(),
        Err(error) => {
            view::error(&refit_model::text::chain(error.as_ref()));
            exit::Exit::CouldNotRun.into()
        }
    }
}
