use std::{fs, net::TcpListener, process::Command};

use futures::{StreamExt, TryStreamExt, future::join_all};
use refit_engine::world::Etcd;
use refit_etcd::EtcdClient;
use refit_lab::{Run, wait_until};
use refit_model::etcd::{ClientFiles, EtcdEndpoint, EtcdView};
use serde_json::Value;

use crate::{
    cluster::{Cluster, Loopback, PATIENCE, Pki, SEC1},
    snapshot::assert_agrees_with_etcdutl,
};

async fn view(client: &EtcdClient, cluster: &Cluster) -> EtcdView {
    let answers = join_all((0..3).map(async |n| client.status(&cluster.endpoint(n)).await)).await;
    EtcdView((0..).map(|n| format!("m{n}")).zip(answers).collect())
}

#[tokio::test]
async fn status_agrees_with_etcdctl_and_keeps_its_connection() {
    let (cluster, way_in) = (Cluster::of(1), Loopback::new());
    cluster.fill();
    let client = EtcdClient::new(way_in.clone());
    client.status(&cluster.endpoint(0)).await.unwrap();
    let ours = client.status(&cluster.endpoint(0)).await.unwrap();
    assert_eq!(way_in.dials_and_reads(), (1, 3));

    let theirs = cluster.etcdctl(0).args(["endpoint", "status", "-w", "json"]).text().unwrap();
    let theirs = &serde_json::from_str::<Value>(&theirs).unwrap()[0]["Status"];
    assert_eq!(theirs["header"]["member_id"], ours.id);
    assert_eq!(theirs["header"]["cluster_id"], ours.cluster_id);
    assert_eq!(theirs["header"]["revision"], ours.revision);
    assert_eq!(theirs["version"], ours.version.to_string()[1..]);
    assert_eq!((ours.leader, ours.read_error, ours.alarms), (Some(ours.id), None, vec![]));
    assert_eq!((ours.members[0].name.as_str(), ours.members[0].learner), ("m0", false));
    assert!(ours.db_bytes > 0);
}

#[tokio::test]
async fn every_key_encoding_is_accepted() {
    let cluster = Cluster::of(1);
    // OpenSSL 3 needs a flag for PKCS#1 that its predecessors and LibreSSL do not know.
    let needs_flag = Command::new("openssl").arg("version").text().unwrap().starts_with("OpenSSL 3");
    let pkcs1 = if needs_flag { "genrsa -traditional 2048" } else { "genrsa 2048" };
    for (generate, label) in
        [(pkcs1, "BEGIN RSA PRIVATE"), (SEC1, "BEGIN EC"), ("genpkey -algorithm RSA", "BEGIN PRIV")]
    {
        cluster.pki.issue("client", generate);
        assert!(fs::read_to_string(cluster.pki.path("client.key")).unwrap().contains(label));
        EtcdClient::new(Loopback::new()).status(&cluster.endpoint(0)).await.unwrap();
    }
}

#[tokio::test]
async fn a_member_on_ipv6_is_reached() {
    if TcpListener::bind("[::1]:0").is_err() {
        return eprintln!("skipped: this machine has no IPv6 loopback");
    }
    let cluster = Cluster::start(1, "[::1]", &[]);
    assert_eq!(EtcdClient::new(Loopback::new()).status(&cluster.endpoint(0)).await.unwrap().read_error, None);
}

#[tokio::test]
async fn wrong_certificates_give_their_cause() {
    let (cluster, stranger) = (Cluster::of(1), Pki::new());
    let good = || cluster.endpoint(0).tls.unwrap();
    let with = |files| EtcdEndpoint { tls: Some(files), ..cluster.endpoint(0) };
    let (certificate, key) = (stranger.path("client.crt"), stranger.path("client.key"));
    for (files, cause) in [
        (ClientFiles { ca: stranger.path("ca.crt"), ..good() }, "invalid peer certificate"),
        (ClientFiles { ca: stranger.path("gone.crt"), ..good() }, "gone.crt on cp-1: No such file"),
        (ClientFiles { key: good().certificate, ..good() }, "client.crt on cp-1 holds no unencrypted private key"),
        (ClientFiles { key: key.clone(), ..good() }, "KeyMismatch"),
    ] {
        let error = EtcdClient::new(Loopback::new()).status(&with(files)).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }

    // TLS 1.3 refuses a client after the handshake, and that alert may lose a race with the closing of the connection.
    let (client, untrusted) = (EtcdClient::new(Loopback::new()), with(ClientFiles { certificate, key, ..good() }));
    let errors = join_all((0..20).map(async |_| client.status(&untrusted).await.unwrap_err())).await;
    assert!(errors.iter().any(|error| error.contains("received fatal alert")), "{errors:?}");
}

#[tokio::test]
async fn a_port_that_never_answers_ends_at_the_deadline() {
    let (silent, pki) = (TcpListener::bind("127.0.0.1:0").unwrap(), Pki::new());
    let endpoint = pki.endpoint("127.0.0.1", silent.local_addr().unwrap().port());
    let error = EtcdClient::new(Loopback::new()).status(&endpoint).await.unwrap_err();
    assert!(error.ends_with("no answer within 5 s"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn three_members_are_followed_through_loss_of_quorum_and_back() {
    let (mut cluster, way_in) = (Cluster::of(3), Loopback::new());
    let client = EtcdClient::new(way_in.clone());
    let healthy = view(&client, &cluster).await;
    assert_eq!((healthy.problems(), healthy.voters().len()), (vec![], 3));

    cluster.kill(2);
    (0..2).for_each(|member| cluster.wait_for_health(member));
    let problems = view(&client, &cluster).await.problems();
    assert!(matches!(&problems[..], [only] if only.starts_with("etcd on m2 does not answer")), "{problems:?}");
    let error = client.status(&cluster.endpoint(2)).await.unwrap_err();
    assert!(error.contains("Connection refused"), "{error}");

    cluster.kill(1);
    client.status(&cluster.endpoint(1)).await.unwrap_err();
    let alone = client.status(&cluster.endpoint(0)).await.unwrap();
    assert!(alone.read_error.is_some() && alone.members.len() == 3, "{alone:?}");
    let refusal = client.snapshot(&cluster.endpoint(0)).await.err().unwrap();
    assert!(refusal.starts_with("its snapshot could be stale"), "{refusal}");

    (1..3).for_each(|member| cluster.launch(member));
    (0..3).for_each(|member| cluster.wait_for_health(member));
    let (_, reads_before) = way_in.dials_and_reads();
    assert_eq!(view(&client, &cluster).await.problems(), [""; 0]);
    assert_eq!(way_in.dials_and_reads().1 - reads_before, 9, "each member's certificates are read again");
}

#[tokio::test]
async fn a_full_database_shows_its_alarm_and_still_gives_a_snapshot() {
    let cluster = Cluster::start(1, "127.0.0.1", &["--quota-backend-bytes=200000"]);
    let refused = || Ok(cluster.etcdctl(0).args(["put", "k"]).feed(&"x".repeat(100_000)).is_err());
    wait_until("the quota to be reached", PATIENCE, refused).unwrap();
    let alarmed = || Ok(cluster.etcdctl(0).args(["alarm", "list"]).text()?.contains("NOSPACE"));
    wait_until("the alarm", PATIENCE, alarmed).unwrap();
    let client = EtcdClient::new(Loopback::new());
    let status = client.status(&cluster.endpoint(0)).await.unwrap();
    assert_eq!((status.alarms, status.read_error), (vec!["NOSPACE".to_owned()], None));
    client.snapshot(&cluster.endpoint(0)).await.unwrap().try_collect::<Vec<_>>().await.unwrap();
}

#[tokio::test]
async fn our_snapshot_is_restored_by_etcdutl() {
    let mut cluster = Cluster::of(1);
    cluster.fill();
    let stream = EtcdClient::new(Loopback::new()).snapshot(&cluster.endpoint(0)).await.unwrap();
    let path = cluster.scratch("ours.db");
    fs::write(&path, stream.try_collect::<Vec<_>>().await.unwrap().concat()).unwrap();
    assert_agrees_with_etcdutl(&path);

    let contents = |cluster: &Cluster| cluster.etcdctl(0).args(["get", "--prefix", "/"]).text().unwrap();
    let before = contents(&cluster);
    cluster.etcdctl(0).args(["put", "/later", "lost"]).text().unwrap();
    cluster.restore(&path);
    assert!(contents(&cluster) == before && before.len() > 300_000);
}

#[tokio::test]
async fn a_member_that_dies_mid_snapshot_ends_the_stream_with_an_error() {
    let mut cluster = Cluster::of(1);
    // More than flow control lets it send ahead.
    for _ in 0..24 {
        cluster.etcdctl(0).args(["put", "k"]).feed(&"x".repeat(1 << 20)).unwrap();
    }
    let mut stream = EtcdClient::new(Loopback::new()).snapshot(&cluster.endpoint(0)).await.unwrap();
    stream.next().await.unwrap().unwrap();
    cluster.kill(0);
    let error = stream.try_collect::<Vec<_>>().await.map(drop).unwrap_err();
    assert!(error.starts_with("receiving the snapshot"), "{error}");
}
