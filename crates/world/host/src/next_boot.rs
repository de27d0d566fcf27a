//! The kernel arguments and the OS image that a boot is to have.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// How rpm-ostree says where an image comes from.
const TRANSPORTS: [&str; 4] =
    ["ostree-unverified-registry:", "ostree-unverified-image:", "ostree-image-signed:", "registry:"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NextBoot {
    /// Arguments with other keys are left alone.
    pub keys: BTreeSet<String>,
    /// All that have one of the `keys`, in order.
    pub arguments: Vec<String>,
    /// `None` leaves it alone.
    pub image: Option<String>,
}

impl NextBoot {
    /// Those of a command line that this speaks of.
    pub fn among(&self, arguments: Vec<String>) -> Vec<String> {
        arguments.into_iter().filter(|argument| self.keys.contains(key_of(argument))).collect()
    }
}

pub fn key_of(argument: &str) -> &str {
    argument.split_once('=').map_or(argument, |(key, _)| key)
}

/// Duplicates count, and the last ones go first.
pub fn without(arguments: &[String], others: &[String]) -> Vec<String> {
    let mut rest = arguments.to_vec();
    for other in others {
        if let Some(index) = rest.iter().rposition(|argument| argument == other) {
            rest.remove(index);
        }
    }
    rest
}

/// As a MachineConfig names it.
pub fn image_name(reference: &str) -> &str {
    let rest = TRANSPORTS.iter().fold(reference, |rest, transport| rest.strip_prefix(transport).unwrap_or(rest));
    rest.split_once("docker://").map_or(rest, |(_, name)| name)
}
