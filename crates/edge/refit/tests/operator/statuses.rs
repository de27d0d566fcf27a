//! What the operator says, and that it is quiet when it has nothing to say.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::Command,
    sync::mpsc,
    thread,
};

use refit_lab::Run;
use serde_json::json;

use crate::stage::{ACCOUNT, Stage, refit};

/// `/moved` leads to `/stable`, which offers a version. Any other path is broken. Passes on each request's head.
fn serve_channels() -> (String, mpsc::Receiver<String>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let root = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: String =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let answer = match head.split(' ').nth(1) {
                Some("/moved") => "301 Moved\r\nLocation: /stable",
                Some("/stable") => "302 Found\r\nLocation: ../tag/v1.2.3%2Bos1/?from=stable",
                _ => "503 Service Unavailable",
            };
            let _ = write!(client, "HTTP/1.1 {answer}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            let _ = sender.send(head);
        }
    });
    (root, requests)
}

#[test]
fn each_broken_plan_says_why_and_the_others_go_on() {
    let (stage, (channels, requests)) = (Stage::set(&["a"]), serve_channels());
    stage.plan("invalid", json!({"postCompleteDelay": "-1s"}));
    stage.plan("secretless", json!({"secrets": [{"name": "script"}]}));
    stage.plan("escaping", json!({"secrets": [{"name": "../../kube-system/secrets/x"}]}));
    stage.plan("dead", json!({"version": "", "channel": format!("{channels}/dead?token=hidden")}));
    stage.plan("closed", json!({"window": {"startTime": "1", "endTime": "2"}}));
    stage.plan("sound", json!({"version": "", "channel": format!("{channels}/moved")}));
    let _operator = stage.start_operator(&[]);

    stage.await_condition("invalid", "Validated", "False Error: spec.postCompleteDelay is negative");
    stage.await_condition("secretless", "LatestResolved", "False Error: Secret system-upgrade/script does not exist");
    stage.await_condition("escaping", "LatestResolved", "that is not a name");
    assert!(!stage.await_condition("dead", "LatestResolved", "unexpected response: 503").contains("hidden"));
    stage.await_condition("closed", "Complete", "Waiting: current time is not within configured window");
    let pod = stage.next_job();
    assert_eq!(pod["spec"]["containers"][0]["image"], "tool:v1.2.3-os1");
    let cluster_id = stage.kubectl(&["get", "namespace", "kube-system", "--output=jsonpath={.metadata.uid}"]);
    assert!(requests.recv().unwrap().contains(&format!("x-suc-cluster-id: {cluster_id}")));
    stage.end(&pod, 0, "Completed");
    stage.await_condition("sound", "Complete", "True");

    stage.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "script"}}));
    stage.end(&stage.next_job(), 0, "Completed");
    stage.await_condition("secretless", "Complete", "True");
}

#[test]
fn an_idle_leader_writes_only_its_lease_and_a_second_stands_by() {
    let stage = Stage::set(&["a"]);
    stage.plan("os", json!({}));
    let _leader = stage.start_operator(&[]);
    stage.end(&stage.next_job(), 0, "Completed");
    let _second = stage.start_operator(&[]);
    stage.await_until("all to be done and told", || {
        let reason = stage.kubectl(&[
            "get",
            "clusterversion/version",
            "--output=jsonpath={.status.conditions[?(@.type=='Failing')].reason}",
        ]);
        let holder = stage.cluster.kubectl(&[
            "get",
            "--namespace=kube-system",
            "lease/refit",
            "--output=jsonpath={.spec.holderIdentity}",
        ]);
        reason == "Idle"
            && holder.unwrap().is_empty()
            && stage.condition("os", "Complete").starts_with("True")
            && stage.log().contains("standing by")
    });

    // By its renewals, it has rested once, and then looked around unprompted.
    let writes_after = |earlier: usize, count: usize| {
        stage.await_some("its renewals", || {
            Some(stage.cluster.writes_by(ACCOUNT).unwrap().split_off(earlier)).filter(|it| it.len() >= count)
        })
    };
    let so_far = writes_after(0, 0).len();
    let at_rest = so_far + writes_after(so_far, 2).len();
    assert_eq!(writes_after(at_rest, 4)[..4], ["patch leases system-upgrade-controller"; 4]);

    let log = stage.log();
    let address = log.lines().find_map(|line| line.strip_prefix("listening on ")).unwrap();
    let get = |path: &str| {
        let (mut server, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
        write!(server, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| server.read_to_string(&mut answer)).unwrap();
        answer
    };
    assert!(["/healthz", "/readyz"].map(get).iter().all(|answer| answer.contains("200 OK")));
    let metrics = get("/metrics");
    let alerts = include_str!("../../../../../deploy/alerts.yaml").split(|c: char| c != '_' && !c.is_alphabetic());
    // This cluster has no release.
    for metric in alerts.filter(|word| word.starts_with("refit_") && *word != "refit_release_state") {
        assert!(metrics.lines().any(|line| line.starts_with(metric)), "an alert reads {metric}, which is not served");
    }
    for line in ["refit_leader 1", "refit_nodes_done_total 1", r#"refit_plan_state{plan="os",reason="Complete"} 1"#] {
        assert!(metrics.lines().any(|it| it == line), "{metrics}");
    }
}

#[test]
fn a_desired_version_that_cannot_be_had_is_a_visible_blocker() {
    let stage = Stage::set(&["a"]);
    let _operator = stage.start_operator(&[]);
    for (version, cause) in [("soon", "spec.desiredUpdate.version"), ("1.34", "cannot upgrade to v1.34")] {
        let patch = json!({"spec": {"desiredUpdate": {"version": version}}}).to_string();
        stage.kubectl(&["patch", "clusterversion", "version", "--type=merge", "--patch", &patch]);
        stage.await_until(cause, || stage.kubectl(&["get", "clusterversion", "version"]).contains(cause));
    }
}

#[test]
fn a_dry_run_gives_what_kubectl_applies_and_bad_flags_are_refused_at_once() {
    let cluster = refit_lab::Light::start().unwrap();
    let install = |more: &[&str]| refit().args(["install", "--dry-run", "--output=yaml"]).args(more).text();
    assert!(!install(&["--crds-only"]).unwrap().contains("Deployment"));
    cluster.apply(&install(&["--image=i", "--namespace=kube-system", "--", "--max-unavailable=2"]).unwrap()).unwrap();
    let args = cluster.kubectl(&["get", "--namespace=kube-system", "deployment/refit", "--output=jsonpath={..args}"]);
    assert!(args.unwrap().contains("--max-unavailable=2"));
    for (flag, cause) in [
        ("--nonsense", "--nonsense"),
        ("--backup-to=/mnt", "s3://"),
        ("--artifacts=https://me:hidden@a.invalid", "login"),
    ] {
        let output = refit().args(["install", "--dry-run", "--image=i", "--", flag]).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && said.contains(cause) && !said.contains("hidden"), "{said}");
    }
}

#[test]
#[ignore = "needs other projects' Plans in REFIT_DATA"]
fn real_plans_are_valid_under_either_definition() {
    let (stage, data) = (Stage::set(&[]), Path::new(&std::env::var("REFIT_DATA").unwrap()).join("plans"));
    let _operator = stage.start_operator(&[]);
    let files = Command::new("grep").args(["-rlx", "kind: Plan"]).arg(&data).text().unwrap();
    for file in files.lines() {
        stage.kubectl(&["apply", "--validate=strict", "--filename", file]);
        for plan in stage.all("plans") {
            stage.await_condition(plan["metadata"]["name"].as_str().unwrap(), "Validated", "True");
        }
        stage.kubectl(&["delete", "plans", "--all"]);
    }
    assert_eq!(files.lines().count(), 8);

    stage.kubectl(&["replace", "--filename", data.join("crd").to_str().unwrap()]);
    assert!(stage.refit(&["install", "--crds-only"]).contains("stays as it is"));
    stage.plan("os", json!({}));
    stage.await_condition("os", "Complete", "matches no node");
}
