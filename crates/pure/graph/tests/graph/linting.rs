use refit_graph::{
    Catalog, Data,
    Severity::{self, Error, Fatal, Warning},
    Source, lint,
};

use crate::fixture::{BLOCK, CHANNEL, RISK, data, release, releases};

const FILE: &str = "blocked-edges/a.yaml";

/// Also holds lint to its word: there is a graph unless something is fatal.
fn found(data: &Data, releases: &[Source]) -> Vec<(Severity, &'static str)> {
    let mistakes = lint(data, Some(releases));
    let fatal: Vec<_> = mistakes.iter().filter(|mistake| mistake.severity == Fatal).cloned().collect();
    assert_eq!(Catalog::build(releases, data).err().unwrap_or_default(), fatal);
    mistakes.iter().map(|mistake| (mistake.severity, mistake.rule)).collect()
}

#[test]
fn sound_data_has_no_mistakes() {
    let risk = format!("to: 1.1.0\nfrom: ^1[.]0[.]10[+].*$\nfixedIn: 1.1.1\n{RISK}");
    let data = data(&[(FILE, BLOCK), ("blocked-edges/b.yaml", &risk), ("raw/OWNERS", "x"), ("LICENSE", "x")]);
    assert_eq!((lint(&data, None), lint(&data, Some(&releases()))), (vec![], vec![]));
}

#[test]
fn each_mistake_in_a_file_is_named_once() {
    let risk = |old: &str, new: &str| format!("{BLOCK}{RISK}").replace(old, new);
    let channel = "channels/stable.yaml";
    let raw = "raw/metadata.json";
    let cases: &[(&str, &str, Severity, &str)] = &[
        (FILE, "", Fatal, "unreadable"),
        (FILE, "to: [", Fatal, "unreadable"),
        (FILE, "to: 1.1.0", Fatal, "unreadable"),
        (FILE, &format!("{BLOCK}---\n{BLOCK}"), Fatal, "unreadable"),
        (FILE, &format!("{BLOCK}from: x"), Fatal, "unreadable"),
        (FILE, &format!("{BLOCK}x: {}", "[".repeat(10_000)), Fatal, "unreadable"),
        (FILE, "to: 1.1\nfrom: .*", Fatal, "bad-version"),
        (FILE, "to: 1.1.*\nfrom: .*", Fatal, "bad-version"),
        (FILE, "to: 1.1.0+aarch64\nfrom: .*", Fatal, "bad-version"),
        (FILE, "to: 1.1.0\nfrom: 1.(0", Fatal, "bad-regex"),
        (FILE, "to: 1.1.0\nfrom: “.*”", Fatal, "bad-regex"),
        (FILE, "to: 1.1.0\nfrom: (.{999}){999}", Fatal, "bad-regex"),
        (FILE, "to: 1.1.0\nfrom: ^1.0.1$", Error, "from-never-matches"),
        (FILE, "to: 1.1.0\nfrom: '^1[.]0 '", Error, "from-never-matches"),
        (FILE, &format!("{BLOCK}fixedIn: 1.1.1"), Error, "partial-risk"),
        (FILE, &risk("message: It is slow.\n", ""), Error, "partial-risk"),
        (FILE, &risk("\n- type: Always", " []"), Error, "partial-risk"),
        (FILE, &risk("Slow", "slow disks"), Error, "risk-name"),
        (FILE, &risk("Always", "always"), Error, "unusable-rule"),
        (FILE, &risk("Always", "PromQL"), Error, "unusable-rule"),
        (FILE, &risk("Always", "Always\n- type: Always"), Warning, "unreachable-rule"),
        (FILE, &risk("url:", "fixed: 1\nurl:"), Warning, "unknown-key"),
        (FILE, &risk("1.1.0", "1.1.0+arm64"), Warning, "risk-on-one-architecture"),
        (FILE, "to: 1.1.0\nfrom: 1[.]0[.]1", Warning, "from-matches-more"),
        (FILE, "to: 1.1.0\nfrom: ^v1", Warning, "idle-block"),
        (FILE, "to: 1.1.7\nfrom: .*", Warning, "idle-block"),
        ("blocked-edges/a.yml", BLOCK, Error, "misnamed-file"),
        ("blocked-edges/a.txt", BLOCK, Error, "misnamed-file"),
        ("blocked-edges/notes.txt", "Ask first.", Warning, "stray-file"),
        ("channels/b.yml", "{name: fast-1, versions: []}", Error, "misnamed-file"),
        ("channels/b.yaml", "{name: Fast-1, versions: []}", Error, "channel-name"),
        ("channels/b.yaml", "{name: fast-1}", Fatal, "unreadable"),
        ("channels/z.yaml", CHANNEL, Warning, "duplicate"),
        (channel, &CHANNEL.replace("stable-1", "stable"), Error, "channel-name"),
        (channel, &format!("{CHANNEL}- v1.2.0"), Fatal, "bad-version"),
        (channel, &format!("{CHANNEL}- 1.1.0"), Warning, "duplicate"),
        (channel, &format!("{CHANNEL}- 1.2.0"), Warning, "no-release"),
        (raw, "[]", Fatal, "unreadable"),
        (raw, r#"{"1.1.0": {}, "1.1.0": {}}"#, Fatal, "unreadable"),
        (raw, r#"{"1.1.0": {"io.openshift.upgrades.graph.previous.remove": "1.0"}}"#, Fatal, "bad-version"),
        (raw, r#"{"1.1.0": {"io.openshift.upgrades.graph.previous.delete": "1.0.1"}}"#, Warning, "unknown-key"),
        ("version", "2.0.0", Fatal, "schema"),
        ("version", "1.9.0", Warning, "schema"),
    ];
    for &(path, text, severity, rule) in cases {
        let data = data(&[(path, text)]);
        assert_eq!(found(&data, &releases()), [(severity, rule)], "{path}: {text:.200}");
        assert_eq!(lint(&data, Some(&releases()))[0].place, path);
    }
}

#[test]
fn patterns_are_judged_without_releases_too() {
    let rules = |text| lint(&data(&[(FILE, text)]), None).iter().map(|mistake| mistake.rule).collect::<Vec<_>>();
    assert_eq!(rules("to: 1.1.0\nfrom: ^0[.]9[.]0$"), ["from-never-matches", "idle-block"]);
    assert_eq!(rules("to: 1.1.0\nfrom: 1[.]0[.]1"), ["from-matches-more"]);
    assert_eq!(rules("to: 1.1.7\nfrom: .*"), ["idle-block"]);
    assert_eq!(rules("to: 1.1.0\nfrom: s390x$"), [""; 0]);
}

#[test]
fn files_that_get_in_each_others_way_are_named() {
    let both = |one: &str, other: &str| found(&data(&[(FILE, one), ("blocked-edges/b.yaml", other)]), &releases());
    let risk = format!("{BLOCK}{RISK}");
    assert_eq!(both(BLOCK, "to: 1.1.0\nfrom: .*"), [(Error, "blocks-collide")]);
    assert_eq!(both("to: 1.1.0+arm64\nfrom: ^1", "to: 1.1.0+s390x\nfrom: .*"), []);
    assert_eq!(both(BLOCK, &risk), [(Warning, "blocked-and-conditional")]);
    assert_eq!(both(&risk, &risk.replace("Always", "PromQL\n  promql: {promql: up}")), [(Warning, "risk-differs")]);
}

#[test]
fn mistakes_in_releases_are_named() {
    let changed = |change: fn(&mut Vec<Source>)| {
        let mut releases = releases();
        change(&mut releases);
        found(&data(&[]), &releases)
    };
    assert_eq!(changed(|all| all.push(all[0].clone())), []);
    assert_eq!(changed(|all| all.push(Source { payload: "x".into(), ..all[0].clone() })), [(Fatal, "two-images")]);
    assert_eq!(changed(|all| all.push(release("1.2", &[]))), [(Fatal, "bad-version")]);
    assert_eq!(changed(|all| all.push(release("1.2.0", &[]))), [(Warning, "in-no-channel")]);
    assert_eq!(changed(|all| all[0].previous.push("old".into())), [(Error, "bad-version")]);
    assert_eq!(changed(|all| all[0].next.push("1.0.1".into())), [(Fatal, "cycle")]);
    assert_eq!(changed(|all| all[2].next.push("1.0.10".into())), [(Fatal, "cycle"), (Warning, "downgrade")]);
}

#[test]
fn a_cycle_is_spelt_out_and_a_block_breaks_it() {
    let mut releases = releases();
    releases[2].next.push("1.0.10".to_owned());
    let message = &Catalog::build(&releases, &data(&[])).unwrap_err()[0].message;
    assert!(message.contains("1.1.0 -> 1.0.10 -> 1.1.0"), "{message}");
    assert_eq!(found(&data(&[(FILE, "to: 1.0.10\nfrom: ^1[.]1[.]")]), &releases), []);
}

#[test]
fn the_wrong_folder_is_no_empty_graph() {
    assert_eq!(found(&Data::read([("README.md", "")]), &[]), [(Fatal, "no-channels"), (Warning, "schema")]);
}
