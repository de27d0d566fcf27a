use refit_engine::world::{Cluster, ReadError};
use refit_model::gate::Objects;
use serde_json::json;

use crate::scene::admin_and_kube;

fn objects(resource: &str, namespace: Option<&str>, name: Option<&str>) -> Objects {
    Objects { resource: resource.into(), namespace: namespace.map(Into::into), name: name.map(Into::into) }
}

#[tokio::test]
async fn each_name_that_kubectl_takes_finds_the_whole_object() {
    let (admin, kube) = admin_and_kube().await.unwrap();
    admin.create("/api/v1/namespaces", json!({"metadata": {"name": "gated"}})).await.unwrap();
    let policy = json!({"metadata": {"name": "gate"}, "spec": {"podSelector": {}}});
    let policy = admin.create("/apis/networking.k8s.io/v1/namespaces/gated/networkpolicies", policy).await.unwrap();

    let qualified = ["netpol.networking.k8s.io", "networkpolicies.v1.networking.k8s.io"];
    for resource in ["networkpolicies", "networkpolicy", "NetworkPolicy", "netpol"].into_iter().chain(qualified) {
        for (namespace, name) in [(Some("gated"), Some("gate")), (Some("gated"), None), (None, Some("gate"))] {
            let found = kube.read_objects(&objects(resource, namespace, name)).await.unwrap();
            assert_eq!(found, std::slice::from_ref(&policy), "{resource} {namespace:?} {name:?}");
        }
    }
    assert_eq!(kube.read_objects(&objects("ns", Some("ignored"), Some("gated"))).await.unwrap().len(), 1);
    for (namespace, name) in [(Some("gated"), "absent"), (Some("absent"), "gate"), (None, "absent")] {
        assert!(kube.read_objects(&objects("netpol", namespace, Some(name))).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn secrets_and_what_is_not_served_are_refused() {
    let (_, kube) = admin_and_kube().await.unwrap();
    for (objects, advice) in [
        (objects("Secret", None, None), "reads no Secrets"),
        (objects("secrets.v1.", Some("default"), Some("a")), "reads no Secrets"),
        (objects("pods", Some("default/secrets?"), None), "is not a name"),
        (objects("volumes.longhorn.io", None, None), "serves no resource volumes.longhorn.io"),
        (objects("pods.apps", None, None), "serves no resource pods.apps"),
    ] {
        let outcome = kube.read_objects(&objects).await;
        assert!(matches!(&outcome, Err(ReadError::Refused(message)) if message.contains(advice)), "{outcome:?}");
    }
}
