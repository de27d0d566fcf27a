//! What a person can ask of an upgrade that is under way. Each is one change to the ledger, from any terminal.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    #[default]
    Run,
    /// No node starts, and those whose step has not begun are put back.
    Pause,
    /// The same, and the upgrade ends once no node is in progress.
    Abort,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Intervention {
    Pause,
    Resume,
    /// One node's failures, or all failures.
    Retry(Option<String>),
    Skip(String),
    Abort,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Pointless {
    #[error("the upgrade is being aborted; `refit resume` takes that back")]
    Aborting,
    #[error("{0} has not failed and is not skipped; `refit status` shows what has")]
    NotFailed(String),
    #[error("nothing has failed; `refit resume` goes on with the upgrade")]
    NothingFailed,
}

impl Intervention {
    pub fn apply(&self, ledger: &mut Ledger, now: Timestamp) -> Result<(), Pointless> {
        match self {
            Self::Pause if ledger.control == Control::Abort => return Err(Pointless::Aborting),
            Self::Pause => ledger.control = Control::Pause,
            Self::Resume => ledger.control = Control::Run,
            Self::Abort => ledger.control = Control::Abort,
            Self::Retry(None) if ledger.failures.is_empty() => return Err(Pointless::NothingFailed),
            Self::Retry(None) => ledger.retry(&ledger.failures.clone(), now),
            Self::Retry(Some(node)) => {
                let failures: Vec<_> = ledger.failures_of(node).cloned().collect();
                if !ledger.skipped.remove(node) && failures.is_empty() {
                    return Err(Pointless::NotFailed(node.clone()));
                }
                ledger.retry(&failures, now);
            }
            Self::Skip(node) => {
                ledger.failures.retain(|failure| failure.host.as_ref() != Some(node));
                ledger.slots.entry(node.clone()).and_modify(|slot| slot.since = now);
                ledger.skipped.insert(node.clone());
            }
        }
        Ok(())
    }
}
