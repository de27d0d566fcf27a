//! What the page may ask for, and the command that each wish is.

use anyhow::{Context, Result, ensure};
use refit_model::version::VersionRequest;
use serde::Deserialize;

use crate::view::screen::Run;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Wish {
    Check {
        to: String,
    },
    Why,
    Plan {
        to: String,
    },
    /// Only what a plan has shown can be started.
    Start {
        plan: u64,
    },
    Pause,
    Resume,
    Retry,
}

pub fn on_offer(is_live: bool, is_read_only: bool) -> &'static [&'static str] {
    match (is_live, is_read_only) {
        (false, _) => &["check"],
        // A plan rehearses on the hosts.
        (true, true) => &["check", "why"],
        (true, false) => &["check", "why", "plan", "start", "pause", "resume", "retry"],
    }
}

impl Wish {
    pub fn read(json: &[u8]) -> Result<Self> {
        serde_json::from_slice(json).context("that is no command of this page")
    }

    pub fn action(&self) -> &'static str {
        match self {
            Self::Check { .. } => "check",
            Self::Why => "why",
            Self::Plan { .. } => "plan",
            Self::Start { .. } => "start",
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Retry => "retry",
        }
    }

    /// Whether the command changes nothing, and its result is read as JSON.
    pub fn only_looks(&self) -> bool {
        matches!(self, Self::Check { .. } | Self::Why | Self::Plan { .. })
    }

    pub fn words<'a>(&self, find_run: impl FnOnce(u64) -> Option<&'a Run>) -> Result<Vec<String>> {
        let aim = |to: &str| anyhow::Ok(format!("--to={}", to.parse::<VersionRequest>()?));
        Ok(match self {
            Self::Check { to } if !to.is_empty() => vec!["check".to_owned(), aim(to)?],
            Self::Plan { to } => {
                ensure!(!to.is_empty(), "give the version to reach, such as 1.34 or v1.34.3");
                vec!["upgrade".to_owned(), aim(to)?, "--dry-run".to_owned()]
            }
            Self::Start { plan } => {
                let planned = find_run(*plan).and_then(|run| Some((run.starts_to.as_ref()?, &run.through)));
                let (to, through) = planned.context("that plan is out of date; plan the upgrade again")?;
                let through = through.iter().map(|version| format!("--through={version}"));
                ["upgrade".to_owned(), aim(to)?].into_iter().chain(through).chain(["--yes".to_owned()]).collect()
            }
            other => vec![other.action().to_owned()],
        })
    }
}
