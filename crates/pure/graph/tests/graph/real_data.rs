//! OpenShift's own graph data at commit 731d04247cc1, and answers of its service.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::read_to_string,
    path::PathBuf,
};

use flate2::read::GzDecoder;
use refit_graph::{Catalog, Data, Graph, Severity, Source, Successors, lint};

use crate::{fixture::release, ways::check_all_pairs};

fn folder() -> PathBuf {
    PathBuf::from(std::env::var_os("REFIT_DATA").expect("REFIT_DATA is not set")).join("cincinnati")
}

fn files() -> BTreeMap<String, String> {
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(folder().join("graph-data.tar.gz")).unwrap()));
    let files = archive.entries().unwrap().map(Result::unwrap).filter(|entry| entry.header().entry_type().is_file());
    files.map(|entry| (entry.path().unwrap().display().to_string(), read_to_string(entry).unwrap())).collect()
}

fn answers() -> Vec<String> {
    let paths = fs::read_dir(folder().join("e2e")).unwrap().map(|entry| entry.unwrap().path());
    paths.chain([folder().join("amd64-stable-4.13.json")]).map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
#[ignore = "needs REFIT_DATA"]
fn all_of_the_data_is_read_and_has_no_errors() {
    let data = Data::read(files());
    assert_eq!((data.channel_count(), data.block_count(), data.risk_count()), (76, 116, 1601));
    let mistakes = lint(&data, None);
    assert_eq!(mistakes.iter().find(|mistake| mistake.severity != Severity::Warning), None);
    assert!(mistakes.len() < 100, "{} warnings", mistakes.len());
}

/// The data has no releases, so each version gets one that follows the version before it.
#[test]
#[ignore = "needs REFIT_DATA"]
fn every_entry_of_every_channel_is_served() {
    let files = files();
    let channels: Vec<_> = files.keys().filter_map(|it| it.strip_prefix("channels/")?.strip_suffix(".yaml")).collect();
    let lines = files.iter().filter(|(path, _)| path.starts_with("channels/")).flat_map(|(_, text)| text.lines());
    let versions: BTreeSet<semver::Version> =
        lines.filter_map(|line| line.strip_prefix("- ")?.split(['+', ' ']).next()?.parse().ok()).collect();
    let versions: Vec<_> = versions.iter().map(ToString::to_string).collect();
    let followers = versions.windows(2).map(|pair| release(&pair[1], &[&pair[0]]));
    let releases: Vec<Source> = followers.chain([release(&versions[0], &[])]).collect();

    let catalog = Catalog::build(&releases, &Data::read(&files)).unwrap();
    let graphs: BTreeMap<_, _> = channels.iter().map(|name| (*name, catalog.graph(name, "amd64"))).collect();
    let served: BTreeSet<_> = graphs.values().flat_map(Graph::nodes).map(|node| &node.version).collect();
    assert_eq!(graphs.values().map(|graph| graph.nodes().len()).sum::<usize>(), 8876);
    assert_eq!(
        (served.len(), graphs["candidate-4.14"].nodes().len(), graphs["stable-4.20"].nodes().len()),
        (1369, 270, 124)
    );
}

#[test]
#[ignore = "needs REFIT_DATA"]
fn ways_in_real_graphs_agree_with_another_search() {
    let counts: Vec<_> = answers().iter().map(|json| check_all_pairs(&serde_json::from_str(json).unwrap())).collect();
    assert_eq!(counts.len(), 5);
    assert!(counts.iter().all(|(open, _)| *open > 0) && counts.iter().any(|(_, risky)| *risky > 0), "{counts:?}");
}

#[test]
#[ignore = "needs REFIT_DATA"]
fn every_edge_of_a_real_graph_is_offered_to_its_source() {
    for graph in answers().iter().map(|json| Graph::parse(json).unwrap()) {
        let offer = |version| Successors::of(&graph, version, "any").unwrap().offer(|_| Ok(true));
        let offers: Vec<_> = graph.nodes().iter().map(|node| offer(&node.version)).collect();
        let conditional = graph.conditional_edges().iter().flat_map(|group| &group.edges);
        let conditional: BTreeSet<_> = conditional.map(|edge| [&edge.from, &edge.to]).collect();
        // One of these graphs has edges in both lists.
        let plain = graph.edges().iter().map(|ends| ends.map(|end| &graph.nodes()[end].version));
        let open = plain.filter(|ends| !conditional.contains(ends)).count();
        assert_eq!(offers.iter().map(|offer| offer.available.len()).sum::<usize>(), open);
        assert_eq!(offers.iter().map(|offer| offer.conditional.len()).sum::<usize>(), conditional.len());
    }
}
