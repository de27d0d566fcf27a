use std::{fs, os::unix::fs::symlink};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{canned::Canned, publisher::Publisher};

const BLOCK: &str = "to: 1.2.0\nfrom: ^1[.]0[.]\n";

fn publisher() -> Publisher {
    Publisher::of(&[("1.0.0", &[]), ("1.1.0", &["1.0.0"]), ("1.2.0", &["1.0.0", "1.1.0"])])
}

fn parsed((code, output): (i32, String)) -> (i32, Value) {
    (code, serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}")))
}

#[test]
fn a_block_withdraws_an_edge_and_bad_data_does_not_bring_it_back() {
    let publisher = publisher();
    let server = publisher.serve();
    let path = || publisher.run(&format!("path --graph {} --channel stable-1 --from 1.0.0 --to 1.2.0", server.url));
    let detour = (0, "1.0.0 -> 1.1.0 -> 1.2.0\n".to_owned());
    assert_eq!(path(), (0, "1.0.0 -> 1.2.0\n".to_owned()));

    publisher.write("data/blocked-edges/a.yaml", BLOCK);
    server.awaits("reloaded", 1);
    assert_eq!(path(), detour);

    publisher.write("data/blocked-edges/a.yaml", BLOCK.replace("to:", "to"));
    server.awaits("keeping the last good graph", 1);
    assert!(server.log().contains("blocked-edges/a.yaml: "), "{}", server.log());
    assert_eq!(path(), detour);

    // No file changes, so only the signal can cause this.
    server.signal(Signal::HUP);
    server.awaits("keeping the last good graph", 2);
    server.signal(Signal::TERM);
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_new_release_is_served_without_a_restart() {
    let publisher = publisher();
    publisher.write("data/channels/next.yaml", "{name: next-1, versions: [1.2.0, 1.3.0]}");
    let server = publisher.serve();
    let path = || publisher.run(&format!("path --graph {}?channel=next-1 --from 1.2.0 --to 1.3.0", server.url));
    assert_eq!(path(), (1, "1.3.0 is not in the graph; give a channel that has both versions.\n".to_owned()));
    publisher.release("1.3.0", &["1.2.0"]);
    server.awaits("reloaded", 1);
    assert_eq!(path().0, 0);
}

#[test]
fn a_path_avoids_risks_or_names_them() {
    let publisher = Publisher::of(&[("1.0.0", &[]), ("1.1.0", &["1.0.0"]), ("1.2.0", &["1.1.0"])]);
    publisher.risk("Slow", "1.2.0", &[""]);
    let server = publisher.serve();
    let path = |args: &str| publisher.run(&format!("path --graph {} --channel stable-1 {args}", server.url));

    assert_eq!(parsed(path("--from v1.0.0 --to 1.1.0 -o json")), (0, json!({"format": 1, "path": ["1.0.0", "1.1.0"]})));
    let (code, route) = parsed(path("--from 1.0.0 --to 1.2.0 -o json"));
    assert_eq!((code, &route["path"], &route["obstacles"][0]["risks"][0]["name"]), (1, &json!(null), &json!("Slow")));
    let (code, said) = path("--from 1.0.0 --to 1.2.0");
    assert!(code == 1 && said.contains("\n1.1.0 -> 1.2.0\n  Slow: Ouch\\u{1b}[2J."), "{said}");
    assert_eq!(
        path("--from 1.2.0 --to 1.0.0"),
        (1, "No updates lead from 1.2.0 to 1.0.0, with or without risks.\n".into())
    );
}

#[test]
fn a_graph_in_a_file_is_narrowed_to_the_channel() {
    let node = |version, channels| json!({"version": version, "payload": "", "metadata": {"io.openshift.upgrades.graph.release.channels": channels}});
    let graph = json!({"nodes": [node("1.0.0", "a-1,b-1"), node("1.1.0", "a-1"), node("1.2.0", "a-1,b-1")], "edges": [[0, 1], [1, 2]]});
    let publisher = publisher();
    publisher.write("graph.json", format!("\u{feff}{graph:#}").replace('\n', "\r\n"));
    let code = |more| publisher.run(&format!("path --graph graph.json --from 1.0.0 --to 1.2.0{more}")).0;
    assert_eq!(["", " --channel a-1", " --channel b-1"].map(code), [0, 0, 1]);
}

#[test]
fn lint_fails_on_errors_and_on_warnings_only_if_asked() {
    let publisher = publisher();
    let utf16: Vec<_> = format!("\u{feff}{BLOCK}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    publisher.write("data/blocked-edges/a.yaml", utf16);
    publisher.write("data/blocked-edges/._a.yaml", [0, 5, 22, 7]);
    let clean = "1 channel, 1 block, 0 risks, 3 releases: 0 errors, 0 warnings\n";
    assert_eq!(publisher.run("lint --data data --releases releases --strict"), (0, clean.to_owned()));

    publisher.write("data/blocked-edges/b.yaml", "to: 7.0.0\nfrom: .*\n");
    assert_eq!(["lint --data data", "lint --data data --strict"].map(|args| publisher.run(args).0), [0, 1]);

    fs::rename(publisher.path("data/blocked-edges/a.yaml"), publisher.path("data/blocked-edges/a.yml")).unwrap();
    let (code, report) = parsed(publisher.run("lint --data data -o json"));
    let first = ["severity", "place", "rule"].map(|key| report["mistakes"][0][key].as_str().unwrap());
    assert_eq!((code, first), (1, ["error", "blocked-edges/a.yml", "misnamed-file"]));
}

#[test]
fn what_cannot_be_read_is_named() {
    let publisher = publisher();
    for data in ["broken", "large", "dangling", "looped"] {
        publisher.write(&format!("{data}/channels/a.yaml"), "{name: a-1, versions: [one]}");
    }
    publisher.write("large/blocked-edges/a.yaml", "#".repeat(2 << 20));
    symlink("gone", publisher.path("dangling/blocked-edges")).unwrap();
    symlink(".", publisher.path("looped/channels/again")).unwrap();
    let (refusing, ends) = (Canned::answering("400 Bad Request", ""), "--from 1.0.0 --to 1.2.0");
    let serve = "serve --listen 127.0.0.1:0 --releases";
    for (args, cause) in [
        ("lint --data absent".to_owned(), "absent"),
        ("lint --data large".to_owned(), "large/blocked-edges/a.yaml: it is larger than 1.0 MiB"),
        ("lint --data dangling".to_owned(), "dangling/blocked-edges"),
        ("lint --data looped".to_owned(), "a loop of links"),
        (format!("{serve} releases --data broken"), "channels/a.yaml: \"one\" is no SemVer"),
        (format!("{serve} absent --data data"), "absent"),
        (format!("serve --listen {} --releases releases --data data", refusing.address), "give --listen"),
        (format!("path --graph data/version {ends}"), "data/version: it is no update graph"),
        (format!("path --graph {} {ends}", refusing.url()), "give --channel"),
        (format!("path --graph me:hunter2@example.com/graph {ends}"), "example.com/graph"),
        ("path --graph g --from 1.0 --to 1.2.0".to_owned(), "SemVer"),
    ] {
        let (code, said) = publisher.run(&args);
        assert!(code == 2 && said.contains(cause) && !said.contains("hunter2"), "{args}: {code}: {said}");
    }
}
