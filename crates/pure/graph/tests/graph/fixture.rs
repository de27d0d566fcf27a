//! Three releases in one channel, each of which follows all before it.

use refit_graph::{Catalog, Data, Graph, Source};

pub const CHANNEL: &str = "name: stable-1\nversions:\n- 1.0.1\n- 1.0.10\n- 1.1.0\n";
pub const BLOCK: &str = "to: 1.1.0\nfrom: ^1[.]0[.]1[+]\n";
pub const RISK: &str = "url: https://example.com/r\nname: Slow\nmessage: It is slow.\nmatchingRules:\n- type: Always\n";

pub fn release(version: &str, previous: &[&str]) -> Source {
    Source {
        version: version.to_owned(),
        payload: format!("example.com/release@sha256:{version}"),
        previous: previous.iter().map(ToString::to_string).collect(),
        ..Source::default()
    }
}

pub fn releases() -> Vec<Source> {
    vec![release("1.0.1", &["0.9.0"]), release("1.0.10", &["1.0.1"]), release("1.1.0", &["1.0.1", "1.0.10"])]
}

/// `files` come on top of the schema and the channel, or take their place.
pub fn data(files: &[(&str, &str)]) -> Data {
    let base = [("version", "1.1.0\n"), ("channels/stable.yaml", CHANNEL)];
    Data::read(base.iter().filter(|(own, _)| files.iter().all(|(path, _)| path != own)).chain(files).copied())
}

pub fn catalog(files: &[(&str, &str)]) -> Catalog {
    Catalog::build(&releases(), &data(files)).unwrap()
}

/// Sorted, as `FROM>TO`, with `?RISK` for each risk.
pub fn edges(graph: &Graph) -> Vec<String> {
    let version = |index: usize| &graph.nodes()[index].version;
    let mut edges: Vec<_> =
        graph.edges().iter().map(|&[from, to]| format!("{}>{}", version(from), version(to))).collect();
    for group in graph.conditional_edges() {
        let risks: String = group.risks.iter().map(|risk| format!("?{}", risk.name)).collect();
        edges.extend(group.edges.iter().map(|edge| format!("{}>{}{risks}", edge.from, edge.to)));
    }
    edges.sort();
    edges
}
