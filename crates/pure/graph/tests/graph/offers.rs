use refit_graph::{Failure, Graph, Offer, Successors};
use serde_json::{Value, json};

/// Nodes 1.0.0 to 1.10.0, of which the first leads to the second and the last.
fn graph(conditional: Value) -> Value {
    let node = |minor| json!({"version": format!("1.{minor}.0"), "payload": format!("image-{minor}"), "metadata": {}});
    json!({"nodes": Vec::from_iter((0..=10).map(node)), "edges": [[0, 1], [0, 10], [1, 2]], "conditionalEdges": conditional})
}

/// A rule is `Always`, or a query that is its own answer.
fn risk(name: &str, rules: &[&str]) -> Value {
    let rule = |text: &&str| match *text {
        "Always" | "Novel" => json!({"type": text}),
        query => json!({"type": "PromQL", "promql": {"promql": query}}),
    };
    json!({"name": name, "url": "URL", "message": format!("{name}!"), "matchingRules": Vec::from_iter(rules.iter().map(rule))})
}

fn group(to: &str, risks: &[Value]) -> Value {
    json!({"edges": [{"from": "1.0.0", "to": to}], "risks": risks})
}

fn successors(graph: &Value, version: &str) -> Result<Successors, Failure> {
    Successors::of(&Graph::parse(&graph.to_string()).unwrap(), &version.parse().unwrap(), "stable-1")
}

fn offer(graph: &Value) -> Offer {
    successors(graph, "1.0.0").unwrap().offer(|query| query.parse().map_err(|_| "no answer".to_owned()))
}

fn available(offer: &Offer) -> Vec<&str> {
    offer.available.iter().map(|release| release.version.as_str()).collect()
}

#[test]
fn direct_successors_are_offered_highest_first() {
    let mut graph = graph(json!([group("1.9.0", &[risk("A", &["false"])]), group("1.3.0", &[risk("B", &["true"])])]));
    graph["nodes"][0]["metadata"] = json!({"url": "notes", "io.openshift.upgrades.graph.release.channels": "b-1,a-2"});
    let offer = offer(&graph);
    assert_eq!(available(&offer), ["1.10.0", "1.9.0", "1.1.0"]);
    assert_eq!(Vec::from_iter(offer.conditional.iter().map(|it| &it.release.version)), ["1.9.0", "1.3.0"]);
    assert_eq!(
        json!(offer.current),
        json!({"version": "1.0.0", "image": "image-0", "url": "notes", "channels": ["a-2", "b-1"]})
    );
    assert_eq!(json!(offer.available[0]), json!({"version": "1.10.0", "image": "image-10"}));
}

#[test]
fn risks_decide_the_recommendation() {
    let unknown = "Could not evaluate exposure to update risk A (no answer)\n  A description: A!\n  A URL: URL";
    let cases: &[(&[Value], Option<bool>, &str, &str)] = &[
        (&[risk("A", &["false", "Always"])], Some(true), "NotExposedToRisks", "The update is recommended"),
        (&[risk("A", &["?", "Novel", "false"])], Some(true), "NotExposedToRisks", "The update is recommended"),
        (&[risk("A", &["?", "Always"]), risk("B", &["false"])], Some(false), "A", "A! URL"),
        (&[risk("a b", &["true"])], Some(false), "ExposedToRisks", "a b! URL"),
        (&[risk("A", &["?"]), risk("B", &["false"])], None, "EvaluationFailed", unknown),
        (&[risk("A", &["?"]), risk("B", &["?"])], None, "EvaluationFailed", unknown),
        (&[risk("A", &["?"]), risk("B", &["true"])], Some(false), "MultipleReasons", &format!("{unknown}\n\nB! URL")),
        (&[risk("A", &["true"]), risk("B", &["Always"])], Some(false), "MultipleReasons", "A! URL\n\nB! URL"),
        (&[risk("A", &["false"]), risk("A", &["true"])], Some(false), "A", "A! URL"),
    ];
    for &(risks, status, reason, message) in cases {
        // 1.1.0 is in both lists.
        let offer = offer(&graph(json!([group("1.1.0", risks)])));
        let recommended = &offer.conditional[0].recommended;
        assert_eq!((recommended.status, recommended.reason.as_str()), (status, reason), "{risks:?}");
        assert!(recommended.message.starts_with(message), "{}", recommended.message);
        assert_eq!(available(&offer).contains(&"1.1.0"), status == Some(true));
    }
}

#[test]
fn a_target_with_risks_that_cannot_be_understood_is_dropped() {
    let harmless = [risk("A", &["false"])];
    for groups in [
        json!([group("1.1.0", &harmless), group("1.1.0", &harmless)]),
        json!([group("1.1.0", &[risk("A", &["false"]), risk("B", &["Novel", ""])])]),
        json!([group("1.1.0", &[])]),
    ] {
        let offer = offer(&graph(groups));
        assert_eq!((available(&offer), offer.conditional.len()), (vec!["1.10.0"], 0));
    }
}

#[test]
fn each_query_that_can_matter_is_asked_once() {
    let groups = [group("1.2.0", &[risk("A", &["x", "y", "Always", "z"])]), group("1.3.0", &[risk("B", &["y"])])];
    assert_eq!(successors(&graph(json!(groups)), "1.0.0+build").unwrap().queries(), ["y", "x"]);
}

#[test]
fn a_graph_that_cannot_be_used_says_whether_that_may_pass() {
    let absent = successors(&graph(json!([])), "2.0.0").unwrap_err();
    let message = r#"Unable to retrieve available updates: currently reconciling cluster version 2.0.0 not found in the "stable-1" channel"#;
    assert_eq!((absent.reason, absent.message.as_str(), absent.is_passing()), ("VersionNotFound", message, false));

    let with = |key: &str, value: &str| {
        let mut graph = graph(json!([]));
        graph["nodes"][1]["metadata"][key] = value.into();
        graph
    };
    for (graph, cause) in [
        (graph(json!([group("3.0.0", &[risk("A", &["Always"])])])), "no node for conditional update 3.0.0"),
        (graph(json!([group("1.1.0", &[risk(&"A".repeat(600_000), &["Always"])])])), "1 MiB"),
        (with("io.openshift.upgrades.graph.release.channels", ""), "without a name"),
        (with("release.openshift.io/architecture", "amd64"), "only be multi"),
    ] {
        let failure = successors(&graph, "1.0.0").unwrap_err();
        assert_eq!((failure.reason, failure.is_passing()), ("ResponseInvalid", true));
        assert!(failure.message.contains(cause), "{failure}");
    }
}

#[test]
fn only_a_graph_parses() {
    assert_eq!(Graph::parse(r#"{"nodes": null, "edges": null, "more": 1}"#), Ok(Graph::default()));
    let node = r#"{"version": "1.0.0", "payload": "p"}"#;
    for (json, cause) in [
        ("<html>".to_owned(), "no update graph"),
        ("{}".to_owned(), "nodes"),
        (r#"{"version": 2, "nodes": [], "edges": []}"#.to_owned(), "version 2"),
        (r#"{"nodes": [{"version": "1.0", "payload": "p"}], "edges": []}"#.to_owned(), "no update graph"),
        (format!(r#"{{"nodes": [{node}], "edges": [[0, 0, 0]]}}"#), "no update graph"),
        (format!(r#"{{"nodes": [{node}], "edges": [[0, 1]]}}"#), "[0, 1]"),
        (format!(r#"{{"nodes": [{node}, {node}], "edges": []}}"#), "two nodes"),
        (format!(r#"{{"nodes": "{}"}}"#, "é".repeat(100_000)), "…"),
    ] {
        let error = Graph::parse(&json).unwrap_err();
        assert!(error.contains(cause) && error.len() < 1000, "{error}");
    }
}
