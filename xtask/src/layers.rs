//! Holds the workspace to its layers. Only normal dependencies count: a test may use anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use refit_lab::repository;
use serde_json::Value;

use crate::metadata::{self, items};

/// A crate may depend on its own layer and on earlier ones.
const LAYERS: [&str; 6] = ["crates/pure", "crates/loop", "crates/world", "crates/edge", "lab", "xtask"];
/// What takes minutes to build, and the folders that stay free of it.
const HEAVY: [&str; 4] = ["kube", "k8s-openapi", "tonic", "reqwest"];
const QUICK_TO_BUILD: [&str; 4] = ["crates/pure", "crates/loop/engine", "crates/world/sim", "xtask"];

/// Packages by their ids.
struct Graph(BTreeMap<String, Package>);

struct Package {
    name: String,
    /// From the root of the checkout, for members of the workspace.
    manifest: Option<PathBuf>,
    dependencies: Vec<String>,
}

impl Graph {
    fn of_workspace() -> Self {
        let metadata = metadata::load("--filter-platform=host-tuple").unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let is_normal = |dependency: &&Value| items(&dependency["dep_kinds"]).any(|kind| kind["kind"].is_null());
        let packages = items(&metadata["resolve"]["nodes"]).map(|node| {
            let package = items(&metadata["packages"]).find(|package| package["id"] == node["id"]).unwrap();
            let is_member = items(&metadata["workspace_members"]).any(|id| *id == node["id"]);
            let manifest = text(&package["manifest_path"]);
            let manifest = is_member.then(|| Path::new(&manifest).strip_prefix(repository()).unwrap().to_owned());
            let dependencies = items(&node["deps"]).filter(is_normal).map(|it| text(&it["pkg"])).collect();
            (text(&node["id"]), Package { name: text(&package["name"]), manifest, dependencies })
        });
        Self(packages.collect())
    }

    fn dependencies_on_later_layers(&self) -> Vec<String> {
        let members = self.0.values().filter(|package| package.manifest.is_some());
        let edges = members.flat_map(|from| from.dependencies.iter().map(move |to| (from, &self.0[to])));
        let backward = edges.filter(|(from, to)| to.layer() > from.layer());
        backward.map(|(from, to)| format!("{} -> {}", from.name, to.name)).collect()
    }

    fn heavy_dependencies_of_quick_crates(&self) -> Vec<String> {
        let quick = self.0.values().filter(|package| QUICK_TO_BUILD.iter().any(|folder| package.is_in(folder)));
        let reached = quick.flat_map(|from| self.reachable_from(from).map(move |to| (from, to)));
        let heavy = reached.filter(|(_, to)| HEAVY.contains(&to.name.as_str()));
        heavy.map(|(from, to)| format!("{} -> {}", from.name, to.name)).collect()
    }

    fn reachable_from<'a>(&'a self, package: &'a Package) -> impl Iterator<Item = &'a Package> {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(&package.dependencies));
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                pending.extend(&self.0[id].dependencies);
            }
        }
        seen.into_iter().map(|id| &self.0[id])
    }
}

impl Package {
    fn is_in(&self, folder: &str) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.starts_with(folder))
    }

    /// `None`, which sorts first, for a crate from outside.
    fn layer(&self) -> Option<usize> {
        LAYERS.iter().position(|folder| self.is_in(folder))
    }
}

#[test]
fn the_workspace_keeps_to_its_layers() {
    let graph = Graph::of_workspace();
    for package in graph.0.values() {
        assert_eq!(package.layer().is_some(), package.manifest.is_some(), "{} is in no layer", package.name);
    }
    assert_eq!(graph.dependencies_on_later_layers(), [""; 0]);
    assert_eq!(graph.heavy_dependencies_of_quick_crates(), [""; 0]);
}

#[test]
fn breaches_are_found_also_through_other_crates() {
    let package = |name: &str, folder: Option<&str>, dependencies: &[&str]| {
        let dependencies = dependencies.iter().map(ToString::to_string).collect();
        (name.to_owned(), Package { name: name.to_owned(), manifest: folder.map(PathBuf::from), dependencies })
    };
    let graph = Graph(BTreeMap::from([
        package("plan", Some("crates/pure/plan"), &["cluster"]),
        package("cluster", Some("crates/world/cluster"), &["kube"]),
        package("kube", None, &[]),
    ]));
    assert_eq!(graph.dependencies_on_later_layers(), ["plan -> cluster"]);
    assert_eq!(graph.heavy_dependencies_of_quick_crates(), ["plan -> kube"]);
}
