//! Windows, queries, canaries and taints, with a Plan for the work.

use refit_lab::Prometheus;
use serde_json::json;

use crate::stage::{Stage, text};

fn shunned(stage: &Stage) -> Vec<String> {
    let nodes =
        stage.all("nodes").into_iter().filter(|node| node["spec"]["taints"].to_string().contains("refit.dev/waiting"));
    nodes.map(|node| text(&node["metadata"]["name"]).to_owned()).collect()
}

#[test]
fn a_window_and_a_query_hold_a_plan_whose_waiting_nodes_are_tainted_while_it_moves() {
    let (stage, prometheus) = (Stage::set(&["a", "b", "c"]), Prometheus::start().unwrap());
    stage.plan("all", json!({"drain": {"force": true}}));
    let closed =
        jiff::Timestamp::now().checked_add(jiff::SignedDuration::from_hours(72)).unwrap().strftime("%a 1am-2am");
    for (flags, wait) in [
        (&["--window", &closed.to_string()][..], "the next window opens on"),
        (
            &["--prometheus", prometheus.url(), r#"--gate-query=label_replace(vector(1), "alert", "Fire", "", "")"#],
            "Fire",
        ),
    ] {
        let mut operator = stage.start_operator(flags);
        stage.await_condition("all", "Complete", wait);
        assert_eq!((stage.all("jobs").len(), stage.cordoned().len(), shunned(&stage).len()), (0, 0, 0));
        let stops = || stage.log().matches("stopped").count();
        let before = stops();
        operator.interrupt().unwrap();
        stage.await_until("the operator to stop", || stops() > before);
    }

    let _operator =
        stage.start_operator(&["--prometheus", prometheus.url(), "--gate-query=vector(1) > 2", "--order-by=name"]);
    let pod = stage.next_job();
    stage.await_until("two nodes to be tainted", || shunned(&stage).len() == 2);
    assert_eq!([stage.cordoned(), shunned(&stage)], [&["a"][..], &["b", "c"]]);
    stage.end(&pod, 0, "Completed");
    let pod = stage.next_job();
    assert_eq!(pod["spec"]["nodeName"], "b");
    stage.kubectl(&["delete", "plan", "all"]);
    stage.end(&pod, 0, "Completed");
    stage.await_until("the taints to go", || shunned(&stage).is_empty());
}

#[test]
fn the_first_zone_gives_a_plans_canary_and_the_others_wait_while_it_soaks() {
    let stage = Stage::set(&["a", "b", "c"]);
    for (node, zone) in [("a", "west"), ("b", "west"), ("c", "east")] {
        stage.kubectl(&["label", "node", node, &format!("topology.kubernetes.io/zone={zone}")]);
    }
    stage.plan("all", json!({"concurrency": 3}));
    let mut operator = stage.start_operator(&["--by-zone", "--order-by=rakc", "--canaries=1", "--soak=1h"]);
    let canary = stage.next_job();
    assert_eq!(canary["spec"]["nodeName"], "c");
    stage.end(&canary, 0, "Completed");
    stage.await_condition("all", "Complete", "the canaries soak until");
    assert_eq!(stage.all("jobs").len(), 1);
    assert!(stage.log().contains("no node has the label \"rakc\""));
    operator.interrupt().unwrap();
    stage.await_until("the operator to stop", || stage.log().contains("stopped"));

    let _operator = stage.start_operator(&["--by-zone", "--canaries=1", "--soak=1s"]);
    stage.await_until("the other zone to go at once", || stage.running().len() == 2);
}
