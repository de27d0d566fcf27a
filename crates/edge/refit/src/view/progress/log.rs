//! Turns events into lines, each fact once.

use std::{collections::BTreeMap, path::PathBuf};

use anstyle::Style;
use refit_engine::Event;
use refit_model::{
    progress::{NodeProgress, Progress, Wait},
    text::size,
};

use crate::view::page::{BAD, CAUTION};

pub struct Log {
    backup_folder: PathBuf,
    /// Whether phases and waits are logged too, for lack of a board.
    detailed: bool,
    progress: Progress,
    hindered: bool,
    activities: BTreeMap<String, String>,
}

impl Log {
    pub fn new(backup_folder: PathBuf, detailed: bool) -> Self {
        Self { backup_folder, detailed, progress: Progress::default(), hindered: false, activities: BTreeMap::new() }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn lines(&mut self, event: Event) -> Vec<(Style, String)> {
        let plain = |line: String| vec![(Style::new(), line)];
        match event {
            Event::Following { holder } => plain(format!("{holder} is running this upgrade; following it")),
            Event::Progress(progress) => {
                let changes = if self.detailed { changes(&self.progress, &progress) } else { Vec::new() };
                self.progress = progress;
                changes.into_iter().flat_map(plain).collect()
            }
            Event::TookUp { .. } => Vec::new(),
            Event::Staged { host } => plain(format!("{host} staged")),
            Event::BackedUp(backup) => {
                let extent = backup.snapshot.map_or("without the database".to_owned(), |snapshot| size(snapshot.bytes));
                plain(format!("backup verified: {} ({extent})", self.backup_folder.join(&backup.name).display()))
            }
            Event::NodeDone { host, rollout } => plain(format!("{host} {rollout}: done")),
            Event::Failed(failure) => vec![(BAD, failure.to_string())],
            Event::Warning(warning) => vec![(CAUTION, format!("warning: {warning}"))],
            Event::HostStalled { host, error } => match self.activities.insert(host.clone(), error.clone()) {
                Some(last) if last == error => Vec::new(),
                _ => vec![(
                    BAD,
                    format!("the step on {host} has stalled: {error}; mend it there, and then `refit retry`"),
                )],
            },
            _ if !self.detailed => Vec::new(),
            Event::Hindered { .. } if self.hindered => Vec::new(),
            Event::Hindered { reason } => {
                self.hindered = true;
                plain(format!("waiting: {reason}"))
            }
            Event::Recovered => {
                self.hindered = false;
                self.activities.clear();
                plain("going on".to_owned())
            }
            Event::HostActivity { host, activity } => match self.activities.insert(host.clone(), activity.clone()) {
                Some(last) if last == activity => Vec::new(),
                _ => plain(format!("{host} goes on by itself: {activity}")),
            },
        }
    }
}

pub fn phase_of(node: &NodeProgress) -> String {
    node.waiting.as_ref().map_or(node.phase.to_string(), |wait| format!("{}: {wait}", node.phase))
}

fn changes(before: &Progress, after: &Progress) -> Vec<String> {
    let rollouts = after.rollouts.iter().filter_map(|rollout| {
        let wait = rollout.waiting.as_ref().filter(|wait| !matches!(wait, Wait::After { .. } | Wait::Halted))?;
        let known = before.rollouts.iter().any(|old| old.name == rollout.name && old.waiting == rollout.waiting);
        (!known).then(|| format!("{}: {wait}", rollout.name))
    });
    let nodes = after.nodes.iter().filter(|node| !before.nodes.contains(node));
    rollouts.chain(nodes.map(|node| format!("{} {}: {}", node.node, node.rollout, phase_of(node)))).collect()
}
