//! A real API server, with a ledger that the test writes as an engine would. The lab starts a real upgrade.

use std::{process::Command, time::Duration};

use refit_lab::{Browser, Key, Light, Run, wait_for};
use serde_json::{Value, json};

use crate::{Home, MARKUP, assert_nothing_ran_or_was_fetched, ledger, node, photograph, slot, under_way};

fn cluster(home: &Home) -> (Light, String) {
    let cluster = Light::start().unwrap();
    let items =
        [node("cp1", "control-plane", "v1.33.4"), node("w1", "worker", "v1.33.4"), node("w2", "worker", "v1.33.4")];
    cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).unwrap();
    // No host is to be asked, and no server for the releases.
    home.write("hosts.ini", "[all]\nother ansible_host=127.0.0.1 ansible_port=1\n");
    ["v1.33.4", "v1.33.6", "v1.34.3"]
        .iter()
        .for_each(|it| home.write(&format!("artifacts/{it}/bin/linux/amd64/kubeadm"), ""));
    let flags = format!("--kubeconfig {} --inventory ~/hosts.ini", cluster.kubeconfig().display());
    (cluster, flags)
}

fn set_status(cluster: &Light, object: &str, status: Value) {
    let patch = json!({"status": status}).to_string();
    cluster.kubectl(&["patch", object, "--subresource=status", "--type=merge", "--patch", &patch]).unwrap();
}

#[test]
fn the_page_checks_follows_an_upgrade_and_pauses_and_resumes_it() {
    let home = Home::new();
    let (cluster, flags) = cluster(&home);
    let (mut console, url) = home.console(&format!("{flags} --artifacts ~/artifacts"));
    let browser = Browser::open(&url).unwrap();
    browser.await_text("#standing", "v1.34.3, v1.33.6").unwrap();
    browser.await_text("#why", "idle").unwrap();

    browser.click("[data-action=plan]").unwrap();
    browser.await_text("#refusal", "give the version").unwrap();
    browser.complaints().unwrap();
    browser.click("#target").unwrap();
    browser.press(&format!("1.32{}", Key::ENTER)).unwrap();
    browser.await_text("#check", "version-downgrade").unwrap();

    home.refit(&format!("install --crds-only --kubeconfig {}", cluster.kubeconfig().display())).text().unwrap();
    cluster
        .apply(r#"{"apiVersion": "refit.dev/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}}"#)
        .unwrap();
    set_status(&cluster, "clusterversion/version", under_way());
    let advance = |done: usize, slots: Value| {
        let rollouts = json!([{"name": "v1.34.3/workers", "done": done, "total": 2, "secondsLeft": 100}]);
        cluster.apply(&ledger(json!({"rollouts": rollouts, "nodes": slots}), json!([])).to_string()).unwrap();
    };
    advance(0, json!([slot("w1", "draining", 1, MARKUP)]));
    browser.await_text("#node", MARKUP).unwrap();
    browser.click("#grid [value=w1]").unwrap();
    advance(0, json!([slot("w1", "applying", 2, "restarting")]));
    browser.await_text("#node", "restarting").unwrap();
    set_status(&cluster, "node/w1", json!({"nodeInfo": {"kubeletVersion": "v1.34.3"}}));
    browser.await_text("#node", "the kubelet is at").unwrap();
    advance(1, json!([slot("w2", "draining", 3, "leaving")]));
    let timeline = browser.await_text(".timeline", "through").unwrap();
    assert_eq!(
        Vec::from_iter(timeline.lines().filter(|line| !line.ends_with("UTC"))),
        ["v1.34.3/workers: draining", "v1.34.3/workers: applying", "the kubelet is at v1.34.3", "through"]
    );
    assert_eq!(
        browser.eval("document.activeElement.ariaLabel").unwrap(),
        "w1, done, v1.34.3",
        "the focus has not followed"
    );

    let control = || {
        cluster
            .kubectl(&["get", "--namespace=kube-system", "configmap/refit-ledger", "--output=jsonpath={.data}"])
            .unwrap()
    };
    browser.click("[data-action=pause]").unwrap();
    browser.await_text("#state", "paused").unwrap();
    browser.await_text("#runs", "Recorded: pause").unwrap();
    assert!(control().contains("pause"));
    photograph(&browser, "live-paused");
    browser.click("[data-action=resume]").unwrap();
    browser.await_text("#state", "interrupted").unwrap();
    assert!(!control().contains("pause"));
    assert_nothing_ran_or_was_fetched(&browser);

    console.interrupt().unwrap();
    assert!(wait_for("its end", Duration::from_secs(60), || console.status()).unwrap().success());
    browser.await_text("#trouble", "out of date").unwrap();
    browser.go_to(&home.page(&format!("status {flags}")).1).unwrap();
    assert_eq!(browser.text("#grid .row > span").unwrap(), "waiting (1)\ndraining (1)\ndone (1)");
}

#[test]
fn nothing_is_told_or_done_without_the_token_for_a_stranger_or_beyond_what_is_offered() {
    let home = Home::new();
    let (_cluster, flags) = cluster(&home);
    for (mode, answers) in [
        ("--port 0", ["that plan is out of date", "not a version", "no command of this page"]),
        ("--read-only", ["does not start", "does not plan", "no command of this page"]),
    ] {
        let (_console, url) = home.console(&format!("{flags} --artifacts ~/artifacts {mode}"));
        let (base, token) = url.split_once("/?token=").unwrap();
        let bearer = format!("Authorization: Bearer {token}");
        let ask = |path: &str, args: &[&str]| {
            let mut curl = Command::new("curl");
            curl.args(["--silent", "--noproxy", "*", "--write-out", " %{http_code}"]).args(args);
            curl.arg(format!("{base}{path}")).text().unwrap()
        };
        let code = |path, args: &[&str]| ask(path, args).rsplit(' ').next().unwrap().to_owned();

        assert!(base.starts_with("http://127.0.0.1:") && token.len() >= 43);
        assert_eq!(code("/view", &["-H", &bearer]), "200");
        assert_eq!(["/", "/view", "/runs", "/other"].map(|path| code(path, &[])), ["401"; 4]);
        for stranger in ["Host: example.com", "Origin: http://example.com"] {
            assert_eq!(code("/runs", &["-H", &bearer, "-H", stranger, "-d", r#"{"action": "why"}"#]), "403");
        }
        let wishes = [
            json!({"action": "start", "plan": 1}),
            json!({"action": "plan", "to": "--yes"}),
            json!({"action": "abort"}),
        ];
        for (wish, answer) in wishes.iter().zip(answers) {
            let said = ask("/runs", &["-H", &bearer, "-d", &wish.to_string()]);
            assert!(said.contains(answer) && said.ends_with("409"), "{said}");
        }
    }
}

#[test]
fn the_buttons_keep_to_the_cluster_of_the_page_when_the_kubeconfig_changes() {
    let home = Home::new();
    let (cluster, _) = cluster(&home);
    let mut config: Value = serde_json::from_slice(&std::fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    let other = json!({"name": "other", "cluster": {"server": "https://127.0.0.1:1"}});
    config["clusters"].as_array_mut().unwrap().push(other.clone());
    let context = json!({"name": "other", "context": {"cluster": "other", "user": config["users"][0]["name"]}});
    config["contexts"].as_array_mut().unwrap().push(context);
    home.write("kubeconfig", config.to_string());
    let (_console, url) = home.console("--kubeconfig ~/kubeconfig --no-ssh --artifacts ~/artifacts --to 1.32");
    let browser = Browser::open(&url).unwrap();
    browser.await_text("#why", "idle").unwrap();

    config["current-context"] = "other".into();
    home.write("kubeconfig", config.to_string());
    browser.click("[data-action=check]").unwrap();
    browser.await_text("#check", "version-downgrade").unwrap();

    config["clusters"][0]["cluster"] = other["cluster"].clone();
    home.write("kubeconfig", config.to_string());
    browser.click("[data-action=why]").unwrap();
    browser.await_text("#refusal", "another cluster").unwrap();
}
