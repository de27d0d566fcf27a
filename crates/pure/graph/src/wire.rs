//! The body of the Cincinnati protocol, version 1.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Risk, failure::shortened, keys};

const PROTOCOL: u32 = 1;

/// No two nodes have one version, and each edge joins two nodes. Conditional edges are as the server sent them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Graph(Body);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    version: Option<u32>,
    // These two must be there, so that some other service's JSON is not taken for an empty channel.
    #[serde(deserialize_with = "null_as_empty")]
    nodes: Vec<Node>,
    #[serde(deserialize_with = "null_as_empty")]
    edges: Vec<[usize; 2]>,
    #[serde(default, deserialize_with = "null_as_empty")]
    conditional_edges: Vec<ConditionalEdges>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub version: Version,
    pub payload: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub metadata: BTreeMap<String, String>,
}

/// Edges that have the same risks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConditionalEdges {
    #[serde(deserialize_with = "null_as_empty")]
    pub edges: Vec<Edge>,
    #[serde(deserialize_with = "null_as_empty")]
    pub risks: Vec<Risk>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub from: Version,
    pub to: Version,
}

impl Graph {
    /// Larger ones are not read. A channel of 100 releases takes about 200 KiB.
    pub const MAX_BYTES: usize = 16 << 20;

    pub(crate) fn new(nodes: Vec<Node>, edges: Vec<[usize; 2]>, conditional_edges: Vec<ConditionalEdges>) -> Self {
        Self(Body { version: Some(PROTOCOL), nodes, edges, conditional_edges })
    }

    pub fn parse(json: &str) -> Result<Self, String> {
        let Body { version, nodes, edges, conditional_edges } = serde_json::from_str(json)
            .map_err(|error| format!("it is no update graph: {}", shortened(&error.to_string())))?;
        if let Some(other) = version.filter(|version| *version != PROTOCOL) {
            return Err(format!("it has version {other} of the protocol, and refit reads {PROTOCOL}"));
        }
        if let Some([from, to]) = edges.iter().find(|ends| ends.iter().any(|end| *end >= nodes.len())) {
            return Err(format!("the edge [{from}, {to}] names a node that is not there"));
        }
        let mut seen = BTreeSet::new();
        if let Some(twin) = nodes.iter().find(|node| !seen.insert(&node.version)) {
            return Err(format!("two nodes have the version {}", twin.version));
        }
        Ok(Self::new(nodes, edges, conditional_edges))
    }

    pub fn nodes(&self) -> &[Node] {
        &self.0.nodes
    }

    /// From and to, as indices of nodes.
    pub fn edges(&self) -> &[[usize; 2]] {
        &self.0.edges
    }

    pub fn conditional_edges(&self) -> &[ConditionalEdges] {
        &self.0.conditional_edges
    }

    /// The index of the node with this version, or else of one that differs only in build metadata.
    pub fn find(&self, version: &Version) -> Option<usize> {
        let versions = || self.nodes().iter().map(|node| &node.version);
        versions()
            .position(|own| own == version)
            .or_else(|| versions().position(|own| own.cmp_precedence(version).is_eq()))
    }

    /// What is in `channel`, and is not marked for another architecture.
    pub fn narrowed(&self, channel: Option<&str>, architecture: &str) -> Self {
        self.retaining(|node| {
            channel.is_none_or(|channel| node.channels().any(|own| own == channel))
                && node.metadata.get(keys::ARCHITECTURE).is_none_or(|own| own == architecture)
        })
    }

    fn retaining(&self, is_kept: impl Fn(&Node) -> bool) -> Self {
        let (mut nodes, mut moved_to) = (Vec::new(), vec![None; self.nodes().len()]);
        for (node, index) in self.nodes().iter().zip(&mut moved_to).filter(|(node, _)| is_kept(node)) {
            *index = Some(nodes.len());
            nodes.push(node.clone());
        }
        let edges = self.edges().iter().filter_map(|&[from, to]| Some([moved_to[from]?, moved_to[to]?])).collect();

        let kept: BTreeSet<_> = nodes.iter().map(|node| &node.version).collect();
        let groups = self.conditional_edges().iter().filter_map(|group| {
            let edges = group.edges.iter().filter(|edge| kept.contains(&edge.from) && kept.contains(&edge.to));
            let edges: Vec<_> = edges.cloned().collect();
            (!edges.is_empty()).then(|| ConditionalEdges { edges, risks: group.risks.clone() })
        });
        let groups = groups.collect();
        Self::new(nodes, edges, groups)
    }
}

impl Default for Graph {
    fn default() -> Self {
        Self::new(Vec::new(), Vec::new(), Vec::new())
    }
}

impl Node {
    pub fn channels(&self) -> impl Iterator<Item = &str> {
        self.metadata.get(keys::CHANNELS).into_iter().flat_map(|names| names.split(','))
    }
}

/// Go writes an empty list or map as `null`.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
