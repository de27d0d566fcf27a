use refit_graph::Graph;
use serde_json::{Value, json};

/// The cost of a hop over a conditional edge, beyond the 1 of any hop.
const RISKY: usize = 1000;
const NO_WAY: usize = usize::MAX / 2;

/// Holds the way between each pair of nodes against Floyd and Warshall's search, which reads the JSON by itself.
/// Returns how many ways are open, and how many have obstacles.
pub fn check_all_pairs(json: &Value) -> (usize, usize) {
    let items = |value: &Value| value.as_array().unwrap().clone();
    let versions: Vec<_> = items(&json["nodes"]).iter().map(|node| node["version"].clone()).collect();
    let index = |version: &Value| versions.iter().position(|own| own == version).unwrap();
    let mut direct = vec![vec![NO_WAY; versions.len()]; versions.len()];
    for edge in items(&json["edges"]) {
        direct[edge[0].as_u64().unwrap() as usize][edge[1].as_u64().unwrap() as usize] = 1;
    }
    for edge in items(&json["conditionalEdges"]).iter().flat_map(|group| items(&group["edges"])) {
        direct[index(&edge["from"])][index(&edge["to"])] = 1 + RISKY;
    }
    let nodes = 0..versions.len();
    let pairs: Vec<_> = nodes.clone().flat_map(|from| nodes.clone().map(move |to| (from, to))).collect();
    let mut least = direct.clone();
    nodes.clone().for_each(|node| least[node][node] = 0);
    for via in nodes {
        for &(from, to) in &pairs {
            least[from][to] = least[from][to].min(least[from][via] + least[via][to]);
        }
    }

    let (graph, mut open, mut risky) = (Graph::parse(&json.to_string()).unwrap(), 0, 0);
    for (from, to) in pairs {
        let Some(way) = graph.way(from, to) else {
            assert_eq!(least[from][to], NO_WAY, "{from} to {to} in {json}");
            continue;
        };
        let stops: Vec<_> = way.versions.iter().map(|version| index(&json!(version))).collect();
        let cost: usize = stops.windows(2).map(|hop| direct[hop[0]][hop[1]]).sum();
        assert_eq!((stops[0], stops[stops.len() - 1], cost), (from, to, least[from][to]), "{json}");
        assert_eq!(way.obstacles.len(), cost / RISKY);
        assert!(way.obstacles.iter().all(|obstacle| !obstacle.risks.is_empty()));
        *(if way.obstacles.is_empty() { &mut open } else { &mut risky }) += 1;
    }
    (open, risky)
}

fn nodes(minors: impl IntoIterator<Item = usize>) -> Vec<Value> {
    minors.into_iter().map(|minor| json!({"version": format!("1.{minor}.0"), "payload": ""})).collect()
}

/// With cycles, loops, and edges that are in both lists.
#[test]
fn ways_in_random_graphs_agree_with_another_search() {
    let (mut open, mut risky) = (0, 0);
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.usize(1..12);
        let mut pairs = |most: usize| {
            Vec::from_iter((0..random.usize(..=most)).map(|_| [random.usize(..size), random.usize(..size)]))
        };
        let (edges, conditional) = (pairs(2 * size), pairs(size));
        let named =
            conditional.iter().map(|[from, to]| json!({"from": format!("1.{from}.0"), "to": format!("1.{to}.0")}));
        let groups = json!([{"edges": Vec::from_iter(named), "risks": [{"name": "Risk"}]}]);
        let counts = check_all_pairs(&json!({"nodes": nodes(0..size), "edges": edges, "conditionalEdges": groups}));
        (open, risky) = (open + counts.0, risky + counts.1);
    }
    assert!(open > 1000 && risky > 1000, "{open} and {risky}");
}

#[test]
fn of_equal_ways_the_one_that_rises_soonest_is_taken() {
    for middle in [[2, 10], [10, 2]] {
        let json = json!({"nodes": nodes([0, middle[0], middle[1], 11]), "edges": [[0, 1], [0, 2], [1, 3], [2, 3]]});
        let way = Graph::parse(&json.to_string()).unwrap().way(0, 3).unwrap();
        assert_eq!(json!(way.versions), json!(["1.0.0", "1.10.0", "1.11.0"]));
    }
}
