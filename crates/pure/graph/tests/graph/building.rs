use refit_graph::{Catalog, Graph, Source};
use serde_json::json;

use crate::fixture::{BLOCK, CHANNEL, RISK, catalog, data, edges, release, releases};

const ALL: [&str; 3] = ["1.0.10>1.1.0", "1.0.1>1.0.10", "1.0.1>1.1.0"];
const WITHOUT_THE_BLOCKED: [&str; 2] = ["1.0.10>1.1.0", "1.0.1>1.0.10"];

fn served(files: &[(&str, &str)]) -> Vec<String> {
    edges(&catalog(files).graph("stable-1", "amd64"))
}

#[test]
fn a_graph_has_the_protocols_shape() {
    let catalog = catalog(&[
        ("channels/a.yaml", "{name: fast-1, versions: [1.0.1, 1.0.10, 1.1.0, 7.0.0]}"),
        ("channels/b.yaml", "{name: candidate-2, versions: [1.1.0]}"),
        ("blocked-edges/a.yaml", &format!("{BLOCK}{RISK}")),
        ("raw/metadata.json", r#"{"1.1.0": {"url": "https://example.com/1.1.0"}}"#),
    ]);
    let node = |version: &str, channels: &str| {
        json!({"version": version, "payload": format!("example.com/release@sha256:{version}"), "metadata": {
            "io.openshift.upgrades.graph.release.channels": channels,
            "io.openshift.upgrades.graph.release.manifestref": format!("sha256:{version}"),
        }})
    };
    let mut last = node("1.1.0", "fast-1,stable-1,candidate-2");
    last["metadata"]["url"] = "https://example.com/1.1.0".into();
    let risk = json!({"url": "https://example.com/r", "name": "Slow", "message": "It is slow.", "matchingRules": [{"type": "Always"}]});
    let expected = json!({
        "version": 1,
        "nodes": [node("1.0.1", "fast-1,stable-1"), node("1.0.10", "fast-1,stable-1"), last],
        "edges": [[0, 1], [1, 2]],
        "conditionalEdges": [{"edges": [{"from": "1.0.1", "to": "1.1.0"}], "risks": [risk]}],
    });
    let graph = catalog.graph("fast-1", "amd64");
    assert_eq!(json!(graph), expected);
    assert_eq!(Graph::parse(&expected.to_string()), Ok(graph));

    let alone = json!({"version": 1, "nodes": [last], "edges": [], "conditionalEdges": []});
    assert_eq!(json!(catalog.graph("candidate-2", "amd64")), alone);
    assert_eq!(
        [catalog.graph("fast-9", "amd64"), catalog.graph("fast-1", "vax")],
        [Graph::default(), Graph::default()]
    );
}

#[test]
fn a_block_holds_wherever_cincinnati_would_lose_it() {
    assert_eq!(served(&[]), ALL);
    let cases: [&[(&str, &str)]; 11] = [
        &[("blocked-edges/a.yaml", BLOCK)],
        &[("blocked-edges/a.yml", BLOCK)],
        &[("blocked-edges/a", BLOCK)],
        &[("blocked-edges/old/a.yaml", BLOCK)],
        &[("blocked_edges/a.yaml", BLOCK)],
        &[("blocked-edges/a.yaml", "to: 1.1.0\nfrom: ^1[.]0[.]1$\n")],
        &[("blocked-edges/a.yaml", "to: 1.1.0\nfrom: |\n  ^1[.]0[.]1[+]\n")],
        &[("blocked-edges/a.yaml", &format!("{BLOCK}url: https://example.com\n"))],
        &[("blocked-edges/a.yaml", &format!("{BLOCK}{}", RISK.replace("Always", "Sometimes")))],
        &[("blocked-edges/a.yaml", BLOCK), ("blocked-edges/b.yaml", "to: 1.1.0\nfrom: ^0[.]")],
        &[("blocked-edges/a.yaml", BLOCK), ("blocked-edges/b.yaml", &format!("{BLOCK}{RISK}"))],
    ];
    for files in cases {
        assert_eq!(served(files), WITHOUT_THE_BLOCKED, "{files:?}");
    }
}

#[test]
fn risks_add_up_and_a_pattern_is_not_anchored() {
    let everywhere = format!("to: 1.1.0\nfrom: 1[.]0[.]1\n{}", RISK.replace("Slow", "Loud"));
    let files = [("blocked-edges/a.yaml", &*format!("{BLOCK}{RISK}")), ("blocked-edges/b.yaml", &everywhere)];
    assert_eq!(served(&files), ["1.0.10>1.1.0?Loud", "1.0.1>1.0.10", "1.0.1>1.1.0?Loud?Slow"]);
}

#[test]
fn what_names_an_architecture_leaves_the_others_alone() {
    let catalog = catalog(&[
        ("blocked-edges/a.yaml", &format!("{}{RISK}", BLOCK.replace("1.1.0", "1.1.0+arm64"))),
        ("blocked-edges/b.yaml", &BLOCK.replace("1.1.0", "1.1.0-s390x")),
        ("blocked-edges/c.yaml", "to: 1.1.0\nfrom: '[+]ppc64le'"),
        ("channels/stable.yaml", &CHANNEL.replace("1.0.10", "1.0.10+amd64")),
    ]);
    let on = |architecture| edges(&catalog.graph("stable-1", architecture)).join(" ");
    assert_eq!(on("amd64"), ALL.join(" "));
    assert_eq!(["arm64", "s390x", "ppc64le", "multi"].map(on), ["1.0.1>1.1.0?Slow", "", "", "1.0.1>1.1.0"]);
}

#[test]
fn an_image_for_one_architecture_is_served_only_there() {
    let on = |architecture: &str| Source {
        architecture: Some(architecture.to_owned()),
        payload: architecture.to_owned(),
        ..release("1.1.0", &["1.0.1"])
    };
    let catalog = Catalog::build(&[release("1.0.1", &[]), on("arm64"), on("multi")], &data(&[])).unwrap();
    let newest = |architecture| catalog.graph("stable-1", architecture).nodes().last().unwrap().clone();
    let [amd64, arm64, multi] = ["amd64", "arm64", "multi"].map(newest);
    assert_eq!([amd64.version.to_string(), arm64.payload.clone(), multi.payload.clone()], ["1.0.1", "arm64", "multi"]);
    assert_eq!([arm64, multi].map(|it| it.metadata.contains_key("release.openshift.io/architecture")), [false, true]);
}

#[test]
fn metadata_adds_and_removes() {
    let after = |version: &str, key: &str, value: &str| {
        let raw = json!({version: {format!("io.openshift.upgrades.graph.{key}"): value}});
        let mut releases = releases();
        releases[1].previous.clear();
        let catalog = Catalog::build(&releases, &data(&[("raw/metadata.json", &raw.to_string())])).unwrap();
        edges(&catalog.graph("stable-1", "amd64")).join(" ")
    };
    assert_eq!(after("1.0.10", "previous.add", "0.1.0, 1.0.1"), ALL.join(" "));
    assert_eq!(after("1.0.1", "next.add", "1.0.10"), ALL.join(" "));
    assert_eq!(after("1.1.0", "previous.remove", "*"), "");
    for (version, key, value) in [
        ("1.1.0", "previous.remove", "1.0.1"),
        ("1.1.0", "previous.remove_regex", "[.]1[+]"),
        ("1.0.1", "next.remove", "1.1.0"),
        ("1.0.1", "release.remove", "true"),
    ] {
        assert_eq!(after(version, key, value), "1.0.10>1.1.0", "{key}");
    }
}

#[test]
fn a_release_cannot_put_itself_in_a_channel() {
    let mut intruder = release("2.0.0", &["1.1.0"]);
    intruder.metadata.insert("io.openshift.upgrades.graph.release.channels".to_owned(), "stable-1".to_owned());
    let catalog = Catalog::build(&[releases(), vec![intruder]].concat(), &data(&[])).unwrap();
    assert_eq!(edges(&catalog.graph("stable-1", "amd64")), ALL);
}

#[test]
fn files_are_read_however_they_were_saved() {
    let risk = format!("{BLOCK}{}", RISK.replace("It is slow.", "|-\n  It is\n  slow."));
    let files = [
        ("version", "1.1.0\n"),
        ("channels/stable.yaml", CHANNEL),
        ("blocked-edges/a.yaml", &risk),
        ("raw/metadata.json", "{\"1.1.0\":\n{\"url\": \"u\"}}\n"),
    ];
    let saved: [fn(&str) -> String; 5] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| format!("\n\n{text}\n\n"),
        |text| text.trim_end().to_owned(),
        |text| format!("\u{feff}\r\n{}", text.replace('\n', "\r\n")),
    ];
    let expected = catalog(&files).graph("stable-1", "amd64");
    assert_eq!(expected.conditional_edges()[0].risks[0].message, "It is\nslow.");
    for save in saved {
        let data = refit_graph::Data::read(files.map(|(path, text)| (path, save(text))));
        assert_eq!(refit_graph::lint(&data, Some(&releases())), []);
        assert_eq!(Catalog::build(&releases(), &data).unwrap().graph("stable-1", "amd64"), expected);
    }
}

/// A file that is read while it is being written must not pass for one that blocks nothing.
#[test]
fn a_risk_that_is_cut_short_anywhere_never_opens_its_edge() {
    let whole = format!("{BLOCK}{RISK}");
    for end in 0..=whole.len() {
        if let Ok(catalog) = Catalog::build(&releases(), &data(&[("blocked-edges/a.yaml", &whole[..end])])) {
            let edges = edges(&catalog.graph("stable-1", "amd64"));
            assert!(!edges.iter().any(|edge| edge == "1.0.1>1.1.0"), "{:?}", &whole[..end]);
        }
    }
}
