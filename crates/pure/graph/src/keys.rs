//! The keys of a node's metadata that have a meaning.

pub const URL: &str = "url";
/// Present only as `multi`.
pub const MULTI_ARCHITECTURE: &str = "release.openshift.io/architecture";

pub const ARCHITECTURE: &str = "io.openshift.upgrades.graph.release.arch";
pub const CHANNELS: &str = "io.openshift.upgrades.graph.release.channels";
pub const DIGEST: &str = "io.openshift.upgrades.graph.release.manifestref";

pub const PREFIX: &str = "io.openshift.upgrades.graph.";
pub const ADD_PREVIOUS: &str = "io.openshift.upgrades.graph.previous.add";
pub const ADD_NEXT: &str = "io.openshift.upgrades.graph.next.add";
pub const REMOVE_PREVIOUS: &str = "io.openshift.upgrades.graph.previous.remove";
pub const REMOVE_PREVIOUS_MATCHING: &str = "io.openshift.upgrades.graph.previous.remove_regex";
pub const REMOVE_NEXT: &str = "io.openshift.upgrades.graph.next.remove";
pub const REMOVE_RELEASE: &str = "io.openshift.upgrades.graph.release.remove";
