//! Holds the manual to the command line: docs/commands.md is made from it, and every command in the docs must parse.

use std::{collections::BTreeSet, fmt::Write, fs};

use clap::{Arg, Command, CommandFactory};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use refit_lab::{assert_current, repository};

use super::{Cli, UpgradeArgs, command};

const PREFACE: &str = "# Commands

Made from `refit --help`; `REFIT_BLESS=1 cargo test --workspace` writes it anew. Exit codes are 0 for fine, 1 for a blocker or a
failed upgrade, 2 if refit could not run or could not tell, and 128 + N after signal N. Flags that several commands share stand
once, [at the end](#shared-flags).
";

/// The visible ones without subcommands, each with its whole name.
fn leaves(command: &Command, name: &str) -> Vec<(String, Command)> {
    if !command.has_subcommands() {
        return vec![(name.to_owned(), command.clone())];
    }
    let inner = command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    inner.flat_map(|it| leaves(it, &format!("{name} {}", it.get_name()))).collect()
}

fn built() -> Command {
    let mut root = command();
    root.build();
    root
}

/// By heading, in their order. A command's own have none.
fn groups(command: &Command) -> Vec<(Option<String>, String)> {
    let mut groups = Vec::<(Option<String>, String)>::new();
    for arg in command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help") {
        let heading = if arg.is_global_set() { Some("Every command") } else { arg.get_help_heading() };
        match groups.iter_mut().find(|(own, _)| own.as_deref() == heading) {
            Some((_, rows)) => *rows += &row(arg),
            None => {
                groups.push((heading.map(str::to_owned), format!("| argument | meaning |\n|---|---|\n{}", row(arg))))
            }
        }
    }
    groups
}

fn row(arg: &Arg) -> String {
    let mut meaning = arg.get_help().unwrap_or_else(|| panic!("{arg} has no help")).to_string();
    if arg.get_action().takes_values() {
        let choices = Vec::from_iter(arg.get_possible_values().iter().map(|it| it.get_name().to_owned()));
        meaning.extend((!choices.is_empty()).then(|| format!(" [one of: {}]", choices.join(", "))));
        meaning.extend(arg.get_default_values().first().map(|it| format!(" [default: {}]", it.display())));
    }
    meaning.extend(arg.get_env().map(|it| format!(" [or ${}]", it.display())));
    let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let cells = [format!("`{short}{arg}`"), meaning.replace('<', "&lt;")].map(|cell| cell.replace('|', "\\|"));
    format!("| {} |\n", cells.join(" | "))
}

#[test]
fn the_page_of_commands_is_current() -> std::fmt::Result {
    let (leaves, mut page, mut shared) = (leaves(&built(), "refit"), PREFACE.to_owned(), Vec::new());
    let all = Vec::from_iter(leaves.iter().flat_map(|(_, leaf)| groups(leaf)));
    for (name, leaf) in &leaves {
        let help = leaf.get_after_help().map(ToString::to_string).unwrap_or_default();
        let (notes, examples) = help.split_once("Examples:").unwrap_or_else(|| panic!("{name} has no example"));
        write!(
            page,
            "\n## {name}\n\n{}.\n\n{notes}```sh{}\n```\n",
            leaf.get_about().unwrap(),
            examples.replace("\n  ", "\n")
        )?;
        let mut links = Vec::new();
        for group in groups(leaf).into_iter().filter(|(heading, _)| heading.as_deref() != Some("Every command")) {
            let is_taken = shared.iter().any(|it: &(_, _)| it.0 == group.0 && *it != group);
            match &group {
                (Some(heading), _) if !is_taken && all.iter().filter(|it| **it == group).count() > 1 => {
                    links.push(format!("[{heading}](#{})", anchor(heading)));
                    shared.extend((!shared.contains(&group)).then_some(group));
                }
                (heading, rows) => {
                    write!(page, "\n{}{rows}", heading.as_ref().map(|it| format!("{it}:\n\n")).unwrap_or_default())?
                }
            }
        }
        page.extend((!links.is_empty()).then(|| format!("\nAlso: {}.\n", links.join(", "))));
    }
    page += "\n## Shared flags\n";
    for (heading, rows) in all.iter().find(|it| it.0.as_deref() == Some("Every command")).into_iter().chain(&shared) {
        write!(page, "\n### {}\n\n{rows}", heading.as_deref().unwrap())?;
    }
    assert_current("docs/commands.md", &page);
    Ok(())
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
}

/// The README and all of docs/, each with its path.
fn pages() -> Vec<(std::path::PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([repository().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_command_in_the_docs_parses() {
    let mut parsed = 0;
    for (path, page) in pages() {
        let events = Vec::from_iter(Parser::new(&page));
        let blocks = events.array_windows().filter_map(|pair| match pair {
            [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), Event::Text(text)] => {
                Some(text.replace("\\\n", ""))
            }
            _ => None,
        });
        for line in blocks.collect::<String>().lines().map(|line| line.trim_start_matches("$ ")) {
            let Some(words) = line.rsplit(" | ").next().filter(|it| it.starts_with("refit ")) else { continue };
            let words = shlex::split(words).unwrap().into_iter().take_while(|word| !word.starts_with(['>', '<']));
            if let Err(error) = Cli::command().try_get_matches_from(words) {
                panic!("{}: {line}\n{error}", path.display());
            }
            parsed += 1;
        }
    }
    assert!(parsed > 70, "only {parsed} commands were found");
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    for (path, page) in pages() {
        for event in Parser::new(&page) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else { continue };
            let (file, place) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let headings = fs::read_to_string(&target).unwrap_or_default();
            let mut anchors =
                headings.lines().filter(|it| it.starts_with('#')).map(|it| anchor(it.trim_start_matches('#').trim()));
            assert!(
                target.exists() && (place.is_empty() || anchors.any(|it| it == place)),
                "{}: {dest_url}",
                path.display()
            );
        }
    }
}

#[test]
fn the_console_takes_every_flag_that_shapes_an_upgrade() {
    let flags =
        |command: &Command| BTreeSet::from_iter(command.get_arguments().filter_map(Arg::get_long).map(str::to_owned));
    let upgrade = flags(&<UpgradeArgs as clap::Args>::augment_args(Command::new("upgrade")));
    let console = flags(built().find_subcommand("ui").unwrap());
    assert_eq!(Vec::from_iter(upgrade.difference(&console)), ["assume", "channel", "dry-run", "to-image", "yes"]);
}
