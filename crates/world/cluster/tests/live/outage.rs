use refit_engine::world::{Cluster, ReadError, Refusal, Stored, Write};
use refit_lab::OLD;
use refit_model::{goal::ClusterVersion, ledger::Ledger};
use serde_json::json;

use crate::{
    scene::{Balancer, SpareServer, admin_and_kube, connect_to_port},
    support::eventually,
};

#[tokio::test]
async fn with_the_cluster_down_reads_are_unavailable_and_writes_certainly_did_not_happen() {
    let server = SpareServer::stopped().unwrap();
    let kube = connect_to_port(server.port).await.unwrap();
    assert!(matches!(kube.observe(&[]).await, Err(ReadError::Unavailable(_))));
    assert!(matches!(Stored::<ClusterVersion>::load(&kube).await, Err(ReadError::Unavailable(_))));
    assert!(matches!(kube.save(&Ledger::default(), None).await, Write::Refused(Refusal::NotNow(_))));
    let error = kube.ask_api_server("cp", "127.0.0.1", server.port).await.unwrap_err();
    assert!(error.contains("from cp: cannot connect"), "{error}");
}

#[tokio::test]
async fn after_a_restart_the_first_snapshot_has_what_changed_meanwhile() {
    let (admin, _) = admin_and_kube().await.unwrap();
    admin.create("/api/v1/nodes", json!({"metadata": {"name": "leaves"}})).await.unwrap();
    let mut server = SpareServer::stopped().unwrap();
    let (port, kube) = (server.port, connect_to_port(server.port).await.unwrap());
    let snapshot = async || match kube.observe(&[]).await {
        Err(ReadError::Unavailable(_)) => None,
        outcome => Some(outcome.unwrap()),
    };
    let ready = async || kube.ask_api_server("cp", "127.0.0.1", port).await.ok().filter(|answer| answer.ready);
    server.start().unwrap();
    assert!(eventually("the server answers", snapshot).await.unwrap().nodes.contains_key("leaves"));
    eventually("the server is ready", ready).await.unwrap();

    server.kill();
    eventually("the server is gone", async || ready().await.is_none().then_some(())).await.unwrap();
    assert!(snapshot().await.is_none());
    admin.remove("/api/v1/nodes/leaves").await.unwrap();
    admin.create("/api/v1/nodes", json!({"metadata": {"name": "joins"}})).await.unwrap();

    server.start().unwrap();
    let nodes = eventually("the mirrors have caught up", snapshot).await.unwrap().nodes;
    assert!(nodes.contains_key("joins") && !nodes.contains_key("leaves"));
    assert_eq!(eventually("the server is ready again", ready).await.unwrap().version.to_string(), OLD);
}

#[tokio::test]
async fn connections_that_die_in_silence_are_replaced() {
    let (admin, _) = admin_and_kube().await.unwrap();
    let balancer = Balancer::start().await.unwrap();
    let kube = connect_to_port(balancer.port).await.unwrap();
    let seen_after_adding = async |name: &str| {
        admin.create("/api/v1/nodes", json!({"metadata": {"name": name}})).await.unwrap();
        eventually("the node is seen", async || kube.observe(&[]).await.ok()?.nodes.remove(name)).await.unwrap();
    };
    seen_after_adding("listed").await;
    seen_after_adding("watched").await;
    balancer.forget_connections();
    seen_after_adding("after-the-silence").await;
}
