//! The graphs of all channels and architectures.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    ConditionalEdges, Data, Edge, Graph, Mistake, Node, Risk, Severity, Source,
    edges::{Lineup, Member},
    keys,
    mistake::Mistakes,
    selector::{ARCHITECTURES, MULTI},
};

#[derive(Debug)]
pub struct Catalog {
    channels: BTreeSet<String>,
    /// Each has all channels.
    by_architecture: BTreeMap<&'static str, Graph>,
}

impl Catalog {
    /// The same releases and data give the same graphs, in whatever order they come. An error has the fatal mistakes.
    pub fn build(releases: &[Source], data: &Data) -> Result<Self, Vec<Mistake>> {
        let mut mistakes = data.mistakes.clone();
        let releases: Vec<_> = releases.iter().filter_map(|release| release.check(&mut mistakes)).collect();
        let by_architecture = ARCHITECTURES.map(|architecture| {
            let lineup = Lineup::of(architecture, &releases, data, &mut mistakes);
            (architecture, graph_of(&lineup, data, &mut mistakes))
        });
        let fatal: Vec<_> = mistakes.0.into_iter().filter(|mistake| mistake.severity == Severity::Fatal).collect();
        if !fatal.is_empty() {
            return Err(fatal);
        }
        let channels = data.channels.iter().map(|channel| channel.name.clone()).collect();
        Ok(Self { channels, by_architecture: by_architecture.into() })
    }

    pub fn has(&self, channel: &str, architecture: &str) -> bool {
        self.channels.contains(channel) && self.by_architecture.contains_key(architecture)
    }

    /// Empty for a channel or an architecture that is not known.
    pub fn graph(&self, channel: &str, architecture: &str) -> Graph {
        let whole = self.by_architecture.get(architecture);
        whole.map(|whole| whole.narrowed(Some(channel), architecture)).unwrap_or_default()
    }

    pub fn channel_count(&self) -> usize {
        self.channels.len()
    }

    pub fn version_count(&self) -> usize {
        self.by_architecture.values().flat_map(Graph::nodes).map(|node| &node.version).collect::<BTreeSet<_>>().len()
    }
}

fn graph_of(lineup: &Lineup, data: &Data, mistakes: &mut Mistakes) -> Graph {
    let (mut all, mut open, mut by_risks) = (Vec::new(), Vec::new(), BTreeMap::<BTreeSet<&Risk>, Vec<Edge>>::new());
    for edge in lineup.edges().filter(|edge| !edge.is_removed) {
        all.push(edge.ends);
        if edge.blocks.is_empty() {
            open.push(edge.ends);
        } else {
            let [from, to] = edge.ends.map(|end| lineup.members[end].version().clone());
            let risks = edge.blocks.iter().filter_map(|block| block.risk.as_ref()).collect();
            by_risks.entry(risks).or_default().push(Edge { from, to });
        }
    }
    lineup.check_for_cycles(&all, mistakes);

    let mut channels = vec![Vec::new(); lineup.members.len()];
    for channel in &data.channels {
        for member in channel.versions.iter().filter_map(|version| lineup.find(version)) {
            channels[member].push(channel.name.as_str());
        }
    }
    let nodes = lineup.members.iter().zip(channels).map(|(member, channels)| node_of(member, channels));
    let conditional = by_risks
        .into_iter()
        .map(|(risks, edges)| ConditionalEdges { edges, risks: risks.into_iter().cloned().collect() });
    Graph::new(nodes.collect(), open, conditional.collect())
}

fn node_of(member: &Member, mut channels: Vec<&str>) -> Node {
    let Source { payload, metadata, .. } = member.release.source;
    let mut metadata = metadata.clone();
    for (key, value) in member.amendments.iter().flat_map(|amendment| &amendment.metadata) {
        metadata.entry(key.clone()).and_modify(|own| own.extend([",", value])).or_insert_with(|| value.clone());
    }

    // Cincinnati's order: by what follows the first `-`, as text.
    channels.sort_by_key(|&name| (name.split_once('-').map(|(_, minor)| minor), name));
    channels.dedup();
    // Only the builder has a say in these, so that no release puts itself in a channel.
    let derived = [
        (keys::CHANNELS, (!channels.is_empty()).then(|| channels.join(","))),
        (keys::DIGEST, payload.rsplit_once('@').map(|(_, digest)| digest.to_owned())),
        (keys::MULTI_ARCHITECTURE, member.release.name.architecture.filter(|own| *own == MULTI).map(str::to_owned)),
        (keys::ARCHITECTURE, None),
    ];
    for (key, value) in derived {
        metadata.remove(key);
        metadata.extend(value.map(|value| (key.to_owned(), value)));
    }
    Node { version: member.version().clone(), payload: payload.clone(), metadata }
}
