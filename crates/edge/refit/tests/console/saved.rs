//! Dumps and pastes.

use refit_lab::{Browser, Key, repository};
use refit_model::jobs::PLANS;
use serde_json::{Value, json};

use crate::{Home, MARKUP, assert_nothing_ran_or_was_fetched, goal, ledger, node, photograph, slot, under_way};

#[test]
fn a_ticket_has_the_cause_its_evidence_and_remedies_to_copy_in_light_and_dark() {
    let home = Home::new();
    let case = repository().join("crates/world/dumps/tests/cases/machinesets-stop-scaling-mid-update/evidence");
    let (code, url) = home.page(&format!("why {}", case.display()));
    let told = home.refit(&format!("why {} -o json", case.display())).output().unwrap().stdout;
    let cause = &serde_json::from_slice::<Value>(&told).unwrap()["findings"][0];
    let browser = Browser::open(&url).unwrap();

    let shown = browser.text("#why .finding").unwrap();
    let command = cause["remedies"].as_array().unwrap().iter().find_map(|it| it["command"].as_str()).unwrap();
    for part in [&cause["summary"], &cause["chain"][0], &cause["evidence"][0]["text"]] {
        assert!(code == 1 && shown.contains(part.as_str().unwrap()), "{part} is not in {shown}");
    }
    assert_eq!(browser.text("#controls").unwrap(), "");
    browser
        .devtools("Browser.grantPermissions", json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}))
        .unwrap();
    browser.click(".command button").unwrap();
    browser.await_text(".command button", "Copied").unwrap();
    assert_eq!(browser.eval("navigator.clipboard.readText()").unwrap(), command);

    let colours = || browser.eval("getComputedStyle(document.body).backgroundColor").unwrap();
    let light = colours();
    photograph(&browser, "ticket-light");
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.devtools("Emulation.setEmulatedMedia", dark).unwrap();
    assert_ne!(colours(), light);
    photograph(&browser, "ticket-dark");
    browser.click("#theme").unwrap();
    assert_eq!(colours(), light);
    assert_nothing_ran_or_was_fetched(&browser);
}

#[test]
fn markup_from_a_cluster_stays_text_with_scripts_and_without() {
    let (home, mut sick) = (Home::new(), node("w1", "worker", "v1.33.4"));
    sick["status"]["conditions"][0] =
        json!({"type": "Ready", "status": "False", "message": format!("{MARKUP}\u{202e}")});
    let nodes = [node("cp1", "control-plane", "v1.33.4"), sick];
    home.write("dump.json", json!({"apiVersion": "v1", "kind": "List", "items": nodes}).to_string());
    let browser = Browser::open("about:blank").unwrap();

    for (command, place) in [("why", "#why"), ("check --from", "#check"), ("status --from", "#node")] {
        browser.go_to(&home.page(&format!("{command} ~/dump.json")).1).unwrap();
        browser.click("#grid [value=w1]").unwrap();
        browser.await_text(place, &format!("{MARKUP}\\u{{202e}}")).unwrap();
        assert_nothing_ran_or_was_fetched(&browser);
    }
    browser.devtools("Emulation.setScriptExecutionDisabled", json!({"value": true})).unwrap();
    browser.go_to(&home.page("why ~/dump.json").1).unwrap();
    assert!(browser.text("noscript pre").unwrap().contains(MARKUP));
    assert_nothing_ran_or_was_fetched(&browser);
}

#[test]
fn the_work_of_okds_pools_and_of_plans_shows_as_an_upgrade() {
    let (home, browser) = (Home::new(), Browser::open("about:blank").unwrap());
    let status_of = |items: Value| {
        home.write("dump.json", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
        browser.go_to(&home.page("status --from ~/dump.json").1).unwrap();
        browser.text("#state, #standing, #grid .row").unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let configured = |name, config: &str, state: &str| {
        let (mut node, key) = (node(name, "worker", "v1.33.4"), |it| format!("machineconfiguration.openshift.io/{it}"));
        node["metadata"]["annotations"] =
            json!({key("desiredConfig"): format!("rendered-infra-{config}"), key("state"): state});
        node
    };
    let shown = status_of(json!([
        configured("a", "new", "Done"), configured("b", "new", "Degraded"), configured("c", "old", "Done"),
        {"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "status": {"desired": {"version": "4.20.2", "image": "release"}}},
        {"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfigPool", "metadata": {"name": "infra"},
            "spec": {"configuration": {"name": "rendered-infra-new"}}, "status": {"machineCount": 3, "updatedMachineCount": 1}},
    ]));
    for part in ["Release 4.20.2 State upgrading", "pool infra 1/3", "failed (1) b waiting (1) c done (1) a"] {
        assert!(shown.contains(part), "{shown}");
    }

    let failure = json!({"kind": "job-failed", "rollout": "plan/os", "host": "a", "message": "exit code 3"});
    let mut of_plans = ledger(json!({"rollouts": [], "nodes": []}), json!([failure]));
    of_plans["data"]["ledger.json"] =
        of_plans["data"]["ledger.json"].as_str().unwrap().replace(&goal().id, PLANS).into();
    let shown = status_of(json!([node("a", "worker", "v1.33.4"), of_plans]));
    assert!(shown.starts_with("halted") && shown.ends_with("a failed: exit code 3 failed (1) a"), "{shown}");
}

fn five_thousand_nodes_in_mid_upgrade() -> Value {
    let pool = |index| ["control-plane", "gpu", "worker"][usize::from(index >= 3) + usize::from(index >= 400)];
    let version = |index| if index < 3 || index % 400 < 170 { "v1.34.3" } else { "v1.33.4" };
    let mut items = Vec::from_iter((0..5000).map(|index| node(&format!("n{index:04}"), pool(index), version(index))));
    let phases = ["draining", "applying", "proving"].into_iter().cycle();
    let slots =
        Vec::from_iter((570..590).zip(phases).map(|(at, phase)| slot(&format!("n{at:04}"), phase, 0, "at work")));
    let rollouts = json!([{"name": "v1.34.3/workers", "done": 2207, "total": 4997, "secondsLeft": 8000}]);
    let failure =
        json!({"kind": "would-not-drain", "rollout": "v1.34.3/workers", "host": "n4321", "message": "a budget"});
    items.push(ledger(json!({"rollouts": rollouts, "nodes": slots}), json!([failure])));
    items.push(json!({"apiVersion": "refit.dev/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "status": under_way()}));
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[test]
fn five_thousand_nodes_are_found_and_walked_with_the_keyboard_alone() {
    let home = Home::new();
    home.write("dump.json", five_thousand_nodes_in_mid_upgrade().to_string());
    let (_console, url) = home.console("--from ~/dump.json");
    let browser = Browser::open(&url).unwrap();
    let focused = || browser.eval("document.activeElement.value || document.activeElement.id").unwrap();

    assert!(browser.await_text("#standing", "2207/4997").unwrap().contains("2h 14m"));
    assert_eq!(browser.text("#grid h3").unwrap(), "control-plane: 3 nodes\ngpu: 397 nodes\nworker: 4,600 nodes");
    assert_eq!(browser.eval("document.querySelectorAll('#grid button').length").unwrap(), 5000);
    assert_eq!(browser.text("#commands button").unwrap(), "Check", "a dump cannot be upgraded");
    photograph(&browser, "large-top");

    // The grid is one stop, at the node that has failed.
    let stops = (0..40).take_while(|_| browser.press(Key::TAB).is_ok() && focused() != "find").count();
    browser.press(Key::TAB).unwrap();
    assert!(stops < 40 && focused() == "n4321" && browser.text("#node").unwrap().contains("would not drain"));
    for (key, node) in [(Key::DOWN, "n0570"), (Key::RIGHT, "n0573")] {
        browser.press(key).unwrap();
        assert!(
            focused() == node && browser.text("#node").unwrap().contains("10:30:00 UTC\nv1.34.3/workers: draining")
        );
    }
    photograph(&browser, "large-grid");
    browser.press(Key::END).unwrap();
    assert_eq!(focused(), "n4969");

    browser.click("#find").unwrap();
    browser.press("n058 proving").unwrap();
    assert_eq!(browser.text("#found, #grid button").unwrap(), "3 of 5,000 nodes\nn0581\nn0584\nn0587");
    assert_nothing_ran_or_was_fetched(&browser);
}

#[test]
fn a_page_is_refused_where_there_is_none() {
    for (args, cause) in
        [("explain -o html", "only `refit check`"), ("status --watch -o html", "refit ui"), ("ui --from -", "file")]
    {
        let output = Home::new().refit(args).output().unwrap();
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}
