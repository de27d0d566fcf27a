//! Why no updates could be retrieved, in the words of the condition `RetrievedUpdates`.

use std::fmt::{self, Display};

use serde::Serialize;

/// A parser's complaint may quote as much as a server has sent.
const MAX_CAUSE_CHARS: usize = 400;
const PREAMBLE: &str = "Unable to retrieve available updates: ";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    pub reason: &'static str,
    pub message: String,
}

impl Failure {
    pub fn remote_failed(cause: impl Display) -> Self {
        Self::unable("RemoteFailed", cause)
    }

    pub fn response_failed(status: impl Display) -> Self {
        Self::unable("ResponseFailed", format!("unexpected HTTP status: {status}"))
    }

    pub fn response_invalid(cause: impl Display) -> Self {
        Self::unable("ResponseInvalid", cause)
    }

    pub(crate) fn version_not_found(version: impl Display, channel: &str) -> Self {
        let cause = format!("currently reconciling cluster version {version} not found in the {channel:?} channel");
        Self::unable("VersionNotFound", cause)
    }

    /// Whether the fault is the server's or the network's, so that the last known updates still stand.
    pub fn is_passing(&self) -> bool {
        matches!(self.reason, "RemoteFailed" | "ResponseFailed" | "ResponseInvalid")
    }

    /// The message without the words that all of them begin with.
    pub fn cause(&self) -> &str {
        self.message.strip_prefix(PREAMBLE).unwrap_or(&self.message)
    }

    fn unable(reason: &'static str, cause: impl Display) -> Self {
        Self { reason, message: format!("{PREAMBLE}{}", shortened(&cause.to_string())) }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

pub(crate) fn shortened(cause: &str) -> String {
    match cause.char_indices().nth(MAX_CAUSE_CHARS) {
        Some((end, _)) => format!("{}…", &cause[..end]),
        None => cause.to_owned(),
    }
}
