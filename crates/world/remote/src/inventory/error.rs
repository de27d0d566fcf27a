//! Where in an inventory something is wrong, and what to do about it.

use std::{fmt, path::Path, sync::Arc};

/// Quotes names of hosts, groups and variables, and never a value or a line, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}; {next_step}")]
pub struct InventoryError {
    place: Place,
    cause: String,
    next_step: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    file: Arc<Path>,
    line: Option<usize>,
}

impl Place {
    pub fn whole(file: &Arc<Path>) -> Self {
        Self { file: file.clone(), line: None }
    }

    pub fn line(file: &Arc<Path>, line: usize) -> Self {
        Self { file: file.clone(), line: Some(line) }
    }

    pub fn error(&self, cause: impl Into<String>, next_step: impl Into<String>) -> InventoryError {
        InventoryError { place: self.clone(), cause: cause.into(), next_step: next_step.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
