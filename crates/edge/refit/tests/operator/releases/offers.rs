//! What is on offer, through OpenShift's own client.

use std::{
    fs::{self, File},
    process::Command,
};

use refit_lab::{NEW, Prometheus, Run, Tethered, free_ports, releases::oc};
use serde_json::json;

use super::{AT_REST, Platform, VERSION, cluster_operator, config_map};
use crate::stage::{refit, text};

impl Platform {
    fn oc(&self, line: &str) -> String {
        let mut oc = Command::new(oc().unwrap());
        oc.env("KUBECONFIG", self.cluster.kubeconfig()).env("KUBECACHEDIR", self.path("cache"));
        let said = oc.args(line.split(' ')).text().unwrap_or_else(|error| format!("{error:#}"));
        Vec::from_iter(said.split_whitespace()).join(" ")
    }

    fn await_offer(&self, versions: &[&str]) {
        self.await_until(&format!("{versions:?} to be on offer"), || {
            let offered = self.get(VERSION)["status"]["availableUpdates"].as_array().cloned().unwrap_or_default();
            offered.iter().map(|it| text(&it["version"])).eq(versions.iter().copied())
        });
    }

    /// Whole, since a server is watching.
    fn write(&self, path: &str, content: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path("draft"), content).and_then(|()| fs::rename(self.path("draft"), self.path(path))).unwrap();
    }
}

#[track_caller]
fn assert_says(said: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| said.contains(phrase)), "{phrases:?} in {said}");
}

#[test]
fn oc_follows_a_graph_and_its_last_word_outlasts_the_server() {
    let (platform, prometheus, [port]) = (Platform::set(), Prometheus::start().unwrap(), free_ports().unwrap());
    let _operator = platform.operator(&["--prometheus", prometheus.url()]);
    platform.await_saying("Cluster version is 1.33.4");
    assert_says(&platform.install(&["--apply-releases", "--openshift-api"]), &["has moved to config.openshift.io"]);
    platform.await_until("the old group to go", || !platform.kubectl(&["api-resources"]).contains("refit.dev"));
    let publish = |version, previous| {
        platform.publish(
            version,
            &["--previous", previous],
            &[("50_web", vec![config_map("web", version), cluster_operator("web")])],
        )
    };
    let first = publish("4.1.0", "4.0.0");
    ["4.1.1", "4.1.2", "4.1.3", "4.1.4"].into_iter().for_each(|version| _ = publish(version, "4.1.0"));
    publish("4.1.5", "4.1.1");
    platform.write("data/version", "1.1.0");
    for name in ["stable-4.1", "fast-4.1"] {
        let channel = json!({"name": name, "versions": ["4.1.0", "4.1.1", "4.1.2", "4.1.3", "4.1.4", "4.1.5"]});
        platform.write(&format!("data/channels/{name}.yaml"), &channel.to_string());
    }
    for (to, name, query) in [("4.1.3", "Elsewhere", "vector(0)"), ("4.1.4", "SlowDisks", "vector(1)")] {
        let rules = json!([{"type": "PromQL", "promql": {"promql": query}}]);
        let risk = json!({"to": to, "from": ".*", "name": name, "url": "https://example.com/r", "message": "Beware.", "matchingRules": rules});
        platform.write(&format!("data/blocked-edges/{to}.yaml"), &risk.to_string());
    }
    let mut serve = refit();
    serve.args(["graph", "serve", &format!("--listen=127.0.0.1:{port}")]);
    serve.arg("--releases").arg(platform.path("shelf")).arg("--data").arg(platform.path("data"));
    let server = Tethered::spawn(&serve, File::create(platform.path("serve.log")).unwrap()).unwrap();

    platform.ask_for(&first);
    platform.report("web", "4.1.0", AT_REST);
    platform.await_saying("Cluster version is 4.1.0");
    assert_eq!(platform.history(), ["4.1.0 Completed", "1.33.4 Completed"]);
    assert_says(
        &platform.oc("get clusterversion"),
        &["VERSION AVAILABLE PROGRESSING SINCE STATUS version 4.1.0 True False"],
    );
    assert_says(
        &platform.oc("get co"),
        &["NAME VERSION AVAILABLE PROGRESSING DEGRADED SINCE", "web 4.1.0 True False False"],
    );
    platform.patch(json!({"upstream": format!("http://127.0.0.1:{port}/graph")}));
    platform.await_saying("RetrievedUpdates=False NoChannel");
    platform.oc("adm upgrade channel stable-4.1");
    platform.await_offer(&["4.1.3", "4.1.2", "4.1.1"]);
    assert_says(
        &platform.oc("adm upgrade --include-not-recommended"),
        &[
            "Cluster version is 4.1.0",
            "Channel: stable-4.1 (available channels: fast-4.1, stable-4.1)",
            "Recommended updates: VERSION IMAGE 4.1.3",
            "Reason: SlowDisks",
        ],
    );
    assert_says(&platform.oc("adm upgrade channel eus-4.1"), &["not one of the available channels"]);
    assert_says(&platform.oc("adm upgrade --to 4.1.4"), &["--allow-not-recommended"]);

    platform.write("data/blocked-edges/4.1.2.yaml", "to: 4.1.2\nfrom: .*\n");
    platform.await_offer(&["4.1.3", "4.1.1"]);
    assert_says(&platform.oc("adm upgrade --to 4.1.1"), &["Requested update to 4.1.1"]);
    platform.await_saying("waiting on web");
    assert_says(
        &platform.oc("adm upgrade"),
        &["An upgrade is in progress. Working towards 4.1.1: 1 of 2 done (50% complete)"],
    );
    platform.report("web", "4.1.1", AT_REST);
    platform.await_saying("Cluster version is 4.1.1");
    platform.await_offer(&["4.1.5"]);

    drop(server);
    platform.await_saying("RetrievedUpdates=False RemoteFailed");
    platform.write("garbage/graph", "<html>Sign in</html>");
    let mut garbage = Command::new("python3");
    garbage
        .args(["-m", "http.server", "--bind=127.0.0.1", &port.to_string(), "--directory"])
        .arg(platform.path("garbage"));
    let _garbage = Tethered::spawn(&garbage, File::create(platform.path("garbage.log")).unwrap()).unwrap();
    platform.await_saying("RetrievedUpdates=False ResponseInvalid");
    assert_says(&platform.oc("adm upgrade --to-latest"), &["Requested update to 4.1.5"]);
    platform.await_saying("Working towards 4.1.5");
    assert_says(&platform.oc("adm upgrade --clear"), &["Cleared the update field"]);
    platform.report("web", "4.1.5", AT_REST);
    platform.await_saying("Cluster version is 4.1.5");

    // Its numbers and its group are OKD's.
    let check = refit()
        .arg("--kubeconfig")
        .arg(platform.cluster.kubeconfig())
        .args(["check", "--output=json"])
        .output()
        .unwrap();
    assert_says(&String::from_utf8_lossy(&check.stdout), &[r#""version": "v1.33.4""#]);
}

#[test]
fn without_a_graph_the_distributions_channel_offers_what_is_one_hop_away() {
    let (platform, [port]) = (Platform::set(), free_ports().unwrap());
    platform.install(&["--openshift-api"]);
    for (channel, version) in [("stable", "v1.35.1"), ("stable-1.34", NEW), ("stable-1.33", "v1.33.9")] {
        platform.write(&format!("mirror/{channel}.txt"), version);
    }
    let mut mirror = Command::new("python3");
    mirror
        .args(["-m", "http.server", "--bind=127.0.0.1", &port.to_string(), "--directory"])
        .arg(platform.path("mirror"));
    let _mirror = Tethered::spawn(&mirror, File::create(platform.path("mirror.log")).unwrap()).unwrap();
    let _operator = platform.start_operator(&["--resync=2s", &format!("--artifacts=http://127.0.0.1:{port}")]);
    platform.await_saying("RetrievedUpdates=False NoChannel");
    platform.oc("adm upgrade channel stable");
    platform.await_offer(&["1.34.3", "1.33.9"]);
    platform.await_saying("Cluster version is 1.33.4");
    assert_says(&platform.oc("adm upgrade --to-latest"), &["Requested update to 1.34.3"]);
    // These nodes are of no distribution.
    platform.await_saying("Failing=True Blocked: cannot upgrade to v1.34.3");
}
