//! Everything that is printed. Results go to standard output, and the rest to standard error.
//!
//! Text from a cluster is made harmless in [`Page`], through which all of it passes.

pub mod check;
pub mod control;
pub mod diff;
pub mod etcd;
pub mod etcd_work;
pub mod findings;
pub mod forecast;
pub mod graph;
pub mod install;
pub mod operation;
mod page;
pub mod plan;
pub mod preview;
pub mod progress;
pub mod release;
pub mod restore;
pub mod screen;
pub mod spares;
pub mod status;
pub mod summary;
pub mod why;

use std::{
    io::Write,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
pub use page::{Page, Render};
use refit_model::dossier::Skipped;
use serde::Serialize;

use crate::{cli::Output, exit::Exit};

static LOGS_AS_JSON: AtomicBool = AtomicBool::new(false);

/// From here on, all that is no result is a JSON object on a line of its own.
pub fn log_as_json() {
    LOGS_AS_JSON.store(true, Ordering::Relaxed);
}

pub fn result(output: Option<Output>, value: &(impl Render + Serialize)) -> Result<()> {
    let text = match output {
        // The commands that take these write them themselves.
        None | Some(Output::Markdown | Output::Junit | Output::Html) => Page::of(value),
        Some(Output::Json) => serde_json::to_string_pretty(value)? + "\n",
        Some(Output::Yaml) => serde_saphyr::to_string(&serde_json::to_value(value)?)?,
    };
    write(anstream::stdout(), &text);
    Ok(())
}

/// Sets one result of a watch apart from the one before.
pub fn between_results(output: Option<Output>) {
    let separator = match output {
        None | Some(Output::Markdown | Output::Junit | Output::Html) => "\n",
        Some(Output::Json) => "",
        Some(Output::Yaml) => "---\n",
    };
    write(anstream::stdout(), separator);
}

/// What a person reads before the result. It stays out of a result that is for a program.
pub fn preamble(output: Option<Output>, value: &impl Render) {
    match output {
        None => write(anstream::stdout(), &Page::of(value)),
        Some(_) => write(anstream::stderr(), &Page::of(value)),
    }
}

pub fn error(message: &str) {
    say("error", message, |page| page.styled(page::BAD, "error:").line(format!(" {message}")));
}

/// An error that is the command's answer, rather than a reason that it has none.
pub fn problem(message: &str) -> Exit {
    error(message);
    Exit::Problem
}

pub fn warning(message: &str) {
    say("warning", message, |page| page.styled(page::CAUTION, "warning:").line(format!(" {message}")));
}

pub fn skipped(files: &[Skipped]) {
    files.iter().for_each(|file| warning(&format!("skipped {}: {}", file.source, file.reason)));
}

pub fn note(message: &str) {
    say("info", message, |page| page.line(message));
}

/// A line of progress.
pub fn event(message: &str) {
    say("info", message, |page| page.styled(page::FAINT, jiff::Timestamp::now().strftime("%T ")).line(message));
}

pub fn host_event(host: &str, activity: &str) {
    event(&format!("{host}: {activity}"));
}

pub fn prompt(question: &str) {
    aside(|page| page.styled(page::STRONG, question));
}

fn say(level: &str, message: &str, compose: impl FnOnce(&mut Page) -> &mut Page) {
    if !LOGS_AS_JSON.load(Ordering::Relaxed) {
        return aside(compose);
    }
    let message = refit_model::text::printable(message);
    let line = serde_json::json!({"time": jiff::Timestamp::now(), "level": level, "message": message});
    write(std::io::stderr(), &format!("{line}\n"));
}

fn aside(compose: impl FnOnce(&mut Page) -> &mut Page) {
    write(anstream::stderr(), compose(&mut Page::default()).as_str());
}

/// A reader that has gone away must not stop an upgrade.
fn write(mut stream: impl Write, text: &str) {
    let _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
}
