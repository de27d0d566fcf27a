use futures::future::join;
use refit_cluster::Kube;
use refit_engine::world::{Cluster, ReadError, Refusal, Stored, Write};
use refit_model::{
    goal::{ClusterVersion, Undone},
    ledger::Ledger,
};
use serde_json::json;

use crate::{scene::admin_and_kube, support::upgrade_to};

#[tokio::test]
async fn a_cluster_version_without_a_goal_reads_as_absent_and_goes_to_one_of_two_writers() {
    const VERSIONS: &str = "/apis/refit.dev/v1/clusterversions";
    let (admin, kube) = admin_and_kube().await.unwrap();
    assert_eq!(Stored::<ClusterVersion>::load(&kube).await, Ok(None));
    assert_eq!(kube.install().await, Write::Done(()));
    let by_hand = json!({
        "apiVersion": "refit.dev/v1", "kind": "ClusterVersion", "metadata": {"name": "version", "labels": {"team": "a"}},
    });
    admin.create(VERSIONS, by_hand).await.unwrap();
    assert_eq!(Stored::<ClusterVersion>::load(&kube).await, Ok(None));

    let winner = match join(kube.save(&upgrade_to(34), None), kube.save(&upgrade_to(35), None)).await {
        (Write::Done(_), Write::Refused(Refusal::Conflict)) => "v1.34.3",
        (Write::Refused(Refusal::Conflict), Write::Done(_)) => "v1.35.3",
        outcomes => panic!("{outcomes:?}"),
    };
    let stored = admin.get(&format!("{VERSIONS}/version")).await.unwrap();
    assert_eq!(stored["metadata"]["labels"], json!({"team": "a", "app.kubernetes.io/managed-by": "refit"}));
    assert_eq!(stored["spec"]["desiredUpdate"]["version"], winner);
    let shown = &stored["status"]["history"][0];
    assert_eq!([&shown["version"], &shown["state"]], [&winner[1..], "Partial"]);

    // Here, since the tests share the server and it has one ClusterVersion.
    an_upgrade_after_a_rollback_does_not_read_as_a_rollback(&kube).await;
}

async fn an_upgrade_after_a_rollback_does_not_read_as_a_rollback(kube: &Kube) {
    let (mut rollback, upgrade) = (upgrade_to(34), upgrade_to(35));
    rollback.goal.undoes = Some(Undone { goal: "earlier".to_owned(), hosts: [].into(), staged: Vec::new() });
    for version in [rollback, upgrade] {
        let Ok(Some(before)) = Stored::<ClusterVersion>::load(kube).await else { panic!("there is none") };
        assert!(matches!(kube.save(&version, Some(&before.revision)).await, Write::Done(_)));
        let after = Stored::<ClusterVersion>::load(kube).await;
        assert_eq!(after.map(|it| it.map(|it| it.value.goal)), Ok(Some(version.goal)));
    }
}

#[tokio::test]
async fn a_ledger_of_a_newer_format_is_refused() {
    let (admin, kube) = admin_and_kube().await.unwrap();
    let ledger = json!({"metadata": {"name": "refit-ledger"}, "data": {"ledger.json": r#"{"format": 2}"#}});
    admin.create("/api/v1/namespaces/kube-system/configmaps", ledger).await.unwrap();
    let outcome = Stored::<Ledger>::load(&kube).await;
    assert!(
        matches!(&outcome, Err(ReadError::Refused(message)) if message.contains("use a newer refit")),
        "{outcome:?}"
    );
}
