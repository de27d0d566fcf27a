//! The lines at the foot of a terminal that are redrawn in place: one for each rollout, and each node in progress.

use std::{collections::BTreeMap, time::Duration};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use refit_engine::Event;
use refit_model::progress::{Progress, Wait};

use super::log::phase_of;
use crate::view::page::one_line;

const ROLLOUT: &str = "{prefix:.bold} {bar:20.green/dim} {pos}/{len} {wide_msg:.dim}";
const NODE: &str = "{spinner:.green} {prefix:.bold} {elapsed:>4} {wide_msg}";
const HINDRANCE: &str = "{spinner:.yellow} {elapsed:>4} {wide_msg:.yellow}";

pub struct Board {
    all: MultiProgress,
    rollouts: BTreeMap<String, ProgressBar>,
    nodes: BTreeMap<String, ProgressBar>,
    hindrance: Option<ProgressBar>,
}

impl Board {
    pub fn new() -> Self {
        Self { all: MultiProgress::new(), rollouts: BTreeMap::new(), nodes: BTreeMap::new(), hindrance: None }
    }

    pub fn above(&self, print: impl FnOnce()) {
        self.all.suspend(print);
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Progress(progress) => self.show_progress(progress),
            Event::Hindered { reason } => {
                self.hindrance
                    .get_or_insert_with(|| add(&self.all, HINDRANCE))
                    .set_message(one_line(&format!("waiting: {reason}")));
            }
            Event::Recovered => self.hindrance.take().into_iter().for_each(|line| remove(&self.all, &line)),
            Event::HostActivity { host, activity } => {
                self.nodes
                    .get(host)
                    .into_iter()
                    .for_each(|line| line.set_message(one_line(&format!("applying: {activity}"))));
            }
            _ => {}
        }
    }

    fn show_progress(&mut self, progress: &Progress) {
        let width = progress.rollouts.iter().map(|rollout| rollout.name.len()).max().unwrap_or(0).min(80);
        for rollout in &progress.rollouts {
            let line = self.rollouts.entry(rollout.name.clone()).or_insert_with(|| add(&self.all, ROLLOUT));
            let wait = rollout.waiting.as_ref().filter(|wait| !matches!(wait, Wait::After { .. }));
            line.set_prefix(one_line(&format!("{:width$}", rollout.name)));
            line.set_length(rollout.total as u64);
            line.set_position(rollout.done as u64);
            line.set_message(one_line(&wait.map(Wait::to_string).unwrap_or_default()));
        }
        let is_over = |name: &String, _: &mut ProgressBar| !progress.nodes.iter().any(|node| node.node == *name);
        self.nodes.extract_if(.., is_over).for_each(|(_, line)| remove(&self.all, &line));
        for node in &progress.nodes {
            let line = self.nodes.entry(node.node.clone()).or_insert_with(|| add(&self.all, NODE));
            line.set_prefix(one_line(&node.node));
            line.set_message(one_line(&phase_of(node)));
        }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.rollouts
            .values()
            .chain(self.nodes.values())
            .chain(&self.hindrance)
            .for_each(|line| remove(&self.all, line));
    }
}

fn add(all: &MultiProgress, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a constant template").progress_chars("━━─");
    let line = all.add(ProgressBar::no_length().with_style(style));
    line.enable_steady_tick(Duration::from_millis(200));
    line
}

fn remove(all: &MultiProgress, line: &ProgressBar) {
    line.finish_and_clear();
    all.remove(line);
}
