use std::process::Command;

use refit_engine::world::{Cluster, ReadError, Refusal, Stored, Write};
use refit_lab::Run;
use refit_model::{
    goal::ClusterVersion,
    ledger::Ledger,
    pod::{ObjectName, Pod},
};
use serde_json::json;

use crate::{
    scene::{admin_and_kube, api_port, connect_edited, connect_to_mock},
    support::eventually,
};

fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, ReadError>, advice: &str) {
    assert!(matches!(&outcome, Err(ReadError::Refused(message)) if message.contains(advice)), "{outcome:?}");
}

#[tokio::test]
async fn a_wrong_token_is_refused_with_advice() {
    let kube = connect_edited(|_, user| user["token"] = json!("wrong")).await.unwrap();
    assert_refused(kube.observe(&[]).await, "log in again");
}

#[tokio::test]
async fn a_user_without_rights_is_told_which_are_missing() {
    let kube = connect_edited(|_, user| user["as"] = json!("nobody")).await.unwrap();
    assert_refused(kube.observe(&[]).await, "cannot get resource \"configmaps\"");
    assert!(matches!(kube.save(&Ledger::default(), None).await, Write::Refused(Refusal::Denied(_))));
}

#[tokio::test]
async fn a_server_of_another_authority_is_refused_on_both_ways_to_it() {
    let dir = tempfile::tempdir().unwrap();
    let make_authority = "req -x509 -newkey rsa:2048 -nodes -subj /CN=other -keyout ca.key -out ca.crt";
    Command::new("openssl").args(make_authority.split(' ')).current_dir(&dir).text().unwrap();
    let kube = connect_edited(|cluster, _| cluster["certificate-authority"] = json!(dir.path().join("ca.crt")));
    let kube = kube.await.unwrap();
    assert_refused(kube.observe(&[]).await, "not trusted");
    assert!(kube.ask_api_server("cp", "127.0.0.1", api_port().unwrap()).await.unwrap_err().contains("not trusted"));
}

#[tokio::test]
async fn a_refusal_by_a_server_that_is_still_starting_is_an_outage() {
    let kube =
        connect_to_mock(|path| if path == "/readyz" { (500, "not ready".into()) } else { (403, "forbidden".into()) });
    assert!(matches!(kube.await.unwrap().observe(&[]).await, Err(ReadError::Unavailable(_))));
}

#[tokio::test]
async fn a_kind_that_is_defined_but_not_served_yet_does_not_read_as_absent() {
    let kube = connect_to_mock(|path| match path.contains("customresourcedefinitions") {
        true => (200, "{}".into()),
        false => (404, "404 page not found".into()),
    });
    assert!(matches!(Stored::<ClusterVersion>::load(&kube.await.unwrap()).await, Err(ReadError::Unavailable(_))));
}

#[tokio::test]
async fn an_eviction_that_must_wait_gives_the_servers_cause() {
    let (admin, kube) = admin_and_kube().await.unwrap();
    let named = |name: &str| json!({"metadata": {"name": name}});
    admin.create("/api/v1/namespaces", named("held")).await.unwrap();
    admin.create("/api/v1/namespaces/held/serviceaccounts", named("default")).await.unwrap();
    let pod = json!({
        "metadata": {"name": "db"}, "spec": {"containers": [{"name": "c", "image": "i"}]}, "status": {"phase": "Running"},
    });
    let created = admin.create("/api/v1/namespaces/held/pods", pod).await.unwrap();
    let uid = created["metadata"]["uid"].as_str().unwrap().into();
    let pod = Pod { name: ObjectName::new("held", "db"), uid, ..Pod::default() };
    let cause = async || match kube.evict(&pod).await {
        Write::Refused(Refusal::NotNow(cause)) => cause,
        other => panic!("{other:?}"),
    };

    let budget = json!({"metadata": {"name": "keep-db"}, "spec": {"selector": {}, "minAvailable": 1}});
    admin.create("/apis/policy/v1/namespaces/held/poddisruptionbudgets", budget).await.unwrap();
    assert!(cause().await.contains("keep-db"));

    admin.remove("/api/v1/namespaces/held").await.unwrap();
    let terminating = async || cause().await.contains("being terminated").then_some(());
    eventually("the namespace is the cause", terminating).await.unwrap();
}
