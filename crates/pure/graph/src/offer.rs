//! The client's view: the direct successors of its own version, and which of them are recommended.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::{Failure, Graph, Node, Recommendation, Risk, keys, risk::Test, selector::MULTI};

/// An offer goes into one object, and etcd takes none that is much larger.
const MAX_RISK_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Release {
    pub version: String,
    pub image: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConditionalUpdate {
    pub release: Release,
    pub risks: Vec<Risk>,
    pub recommended: Recommendation,
}

/// Both lists have the highest version first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub current: Release,
    /// With the conditional updates that are recommended.
    pub available: Vec<Release>,
    pub conditional: Vec<ConditionalUpdate>,
}

/// An offer whose risks are yet to be evaluated.
#[derive(Debug)]
pub struct Successors {
    current: Release,
    /// Highest first. One that is unconditional has no risks.
    targets: Vec<(Release, Vec<Risk>)>,
}

impl Successors {
    /// `channel` is only for the message that says that `version` is not in the graph.
    pub fn of(graph: &Graph, version: &Version, channel: &str) -> Result<Self, Failure> {
        let index = graph.find(version).ok_or_else(|| Failure::version_not_found(version, channel))?;
        Self::of_node(graph, index).map_err(Failure::response_invalid)
    }

    fn of_node(graph: &Graph, index: usize) -> Result<Self, String> {
        let nodes = graph.nodes();
        let by_version: BTreeMap<_, _> = nodes.iter().map(|node| (&node.version, node)).collect();

        // For each target, the risks of each group that names it.
        let open = graph.edges().iter().filter(|[from, _]| *from == index);
        let mut groups: BTreeMap<_, Vec<&[Risk]>> = open.map(|&[_, to]| (&nodes[to].version, Vec::new())).collect();
        for group in graph.conditional_edges() {
            let own = group.edges.iter().filter(|edge| edge.from == nodes[index].version);
            for to in own.map(|edge| &edge.to).collect::<BTreeSet<_>>() {
                groups.entry(to).or_default().push(&group.risks);
            }
        }

        let (mut targets, mut room) = (Vec::new(), MAX_RISK_BYTES);
        for (version, groups) in groups.into_iter().rev() {
            let node = by_version.get(version).ok_or_else(|| format!("no node for conditional update {version}"))?;
            let risks = match groups[..] {
                [] => Some(Vec::new()),
                [risks] => {
                    let left = room.checked_sub(serde_json::to_vec(risks).map_or(0, |json| json.len()));
                    room = left.ok_or("the risks of this version's updates take more than 1 MiB")?;
                    usable(risks)
                }
                _ => None,
            };
            // A target whose risks are ambiguous, or beyond this client, is not offered at all.
            if let Some(risks) = risks {
                targets.push((Release::of(node)?, risks));
            }
        }
        Ok(Self { current: Release::of(&nodes[index])?, targets })
    }

    /// The PromQL that [`Self::offer`] may ask about: each query once, and those of the highest target first.
    pub fn queries(&self) -> Vec<&str> {
        let risks = self.targets.iter().flat_map(|(_, risks)| risks);
        let queries = risks.flat_map(|risk| {
            risk.tests().map_while(|test| match test {
                Test::Query(query) => Some(query),
                Test::Always => None,
            })
        });
        let mut seen = BTreeSet::new();
        queries.filter(|query| seen.insert(*query)).collect()
    }

    /// `answer` says whether a query matches this cluster, or why that is not known.
    pub fn offer(&self, answer: impl Fn(&str) -> Result<bool, String>) -> Offer {
        let mut offer = Offer { current: self.current.clone(), ..Offer::default() };
        for (release, risks) in self.targets.iter().cloned() {
            let recommended = Recommendation::given(&risks, &answer);
            if recommended.status == Some(true) {
                offer.available.push(release.clone());
            }
            if !risks.is_empty() {
                offer.conditional.push(ConditionalUpdate { release, risks, recommended });
            }
        }
        offer
    }
}

impl Release {
    fn of(node: &Node) -> Result<Self, String> {
        let Node { version, payload, metadata } = node;
        if node.channels().any(str::is_empty) {
            return Err(format!("{version} is in a channel without a name"));
        }
        if let Some(other) = metadata.get(keys::MULTI_ARCHITECTURE).filter(|value| *value != MULTI) {
            return Err(format!("{version} has {other:?} as {}, which can only be {MULTI}", keys::MULTI_ARCHITECTURE));
        }
        Ok(Self {
            version: version.to_string(),
            image: payload.clone(),
            url: metadata.get(keys::URL).filter(|url| !url.is_empty()).cloned(),
            channels: node.channels().collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect(),
        })
    }
}

/// The risks without the rules that cannot be evaluated. `None` if one is left with no rule, or there are none.
fn usable(risks: &[Risk]) -> Option<Vec<Risk>> {
    let mut risks = risks.to_vec();
    risks.iter_mut().for_each(|risk| risk.matching_rules.retain(|rule| rule.test().is_ok()));
    (!risks.is_empty() && risks.iter().all(|risk| !risk.matching_rules.is_empty())).then_some(risks)
}
