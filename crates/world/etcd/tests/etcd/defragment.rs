use refit_engine::ask_members;
use refit_etcd::{Defragmented, EtcdClient};
use refit_lab::Run;
use refit_model::etcd::Endpoints;

use crate::cluster::{Cluster, Loopback, PATIENCE};

const QUOTA: &str = "--quota-backend-bytes=4000000";

fn members(cluster: &Cluster, count: usize) -> Endpoints {
    (0..count).map(|member| (format!("m{member}"), Ok(cluster.endpoint(member)))).collect()
}

fn fill_to_the_alarm(cluster: &Cluster, key: impl Fn(usize) -> String) {
    let put = |number| cluster.etcdctl(0).args(["put", &key(number)]).feed(&"x".repeat(300_000)).err();
    let refusal = (0..200).find_map(put).unwrap().to_string();
    assert!(refusal.contains("database space exceeded"), "{refusal}");
}

async fn defragment(members: &Endpoints) -> (Result<bool, String>, Vec<Defragmented>) {
    let mut done = Vec::new();
    (EtcdClient::new(Loopback::new()).defragment(members, PATIENCE, |member| done.push(member)).await, done)
}

#[tokio::test]
async fn a_full_cluster_shrinks_with_its_leader_last_and_takes_writes_again() {
    // Under load an election would make another member the leader.
    let cluster = Cluster::start(3, "127.0.0.1", &[QUOTA, "--election-timeout=5000"]);
    let members = members(&cluster, 3);
    fill_to_the_alarm(&cluster, |_| "same".to_owned());
    let before = ask_members(&EtcdClient::new(Loopback::new()), &members).await;

    let (outcome, done) = defragment(&members).await;

    assert_eq!(outcome, Ok(true));
    assert!(done.len() == 3 && done.iter().all(|member| member.bytes_after < member.bytes_before / 4), "{done:?}");
    assert!(before.0[&done[2].member].as_ref().unwrap().is_leader());
    assert_eq!(cluster.etcdctl(1).args(["alarm", "list"]).text().unwrap(), "");
    assert_eq!(cluster.etcdctl(2).args(["get", "", "--prefix", "--keys-only"]).text().unwrap(), "same");
    cluster.etcdctl(2).args(["put", "new", "value"]).text().unwrap();
}

#[tokio::test]
async fn one_that_is_full_of_live_keys_is_not_called_cured() {
    let cluster = Cluster::start(1, "127.0.0.1", &[QUOTA]);
    fill_to_the_alarm(&cluster, |number| number.to_string());
    // The last write that was let in may have ended just below the quota.
    let cluster = cluster.restarted_with("--quota-backend-bytes=2000000");
    let error = defragment(&members(&cluster, 1)).await.0.unwrap_err();
    assert!(error.contains("still full") && error.contains("--quota-backend-bytes"), "{error}");
}

#[tokio::test]
async fn with_a_member_down_none_is_blocked() {
    let mut cluster = Cluster::of(3);
    cluster.kill(2);
    let (outcome, done) = defragment(&members(&cluster, 3)).await;
    assert!(outcome.unwrap_err().contains("etcd on m2 does not answer"));
    assert_eq!(done, []);
}
