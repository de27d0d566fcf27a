//! What is not accepted, and changes nothing.

use std::fs;

use refit_lab::{OLD, Run, releases::key_pair};
use serde_json::{Value, json};

use super::{AT_REST, Platform, VERSION, cluster_operator, config_map, object};
use crate::stage::{refit, text};

#[test]
fn a_release_that_is_unsigned_tampered_malformed_or_unfit_changes_nothing() {
    let platform = Platform::set();
    let [[key, public], [stranger, _]] =
        ["team", "stranger"].map(|name| key_pair(platform.folder.path(), name).unwrap());
    let _operator = platform.operator(&[]);
    let folder = |version: &str| platform.path("shelf").join(version);
    let sign = |version: &str, key: &str| refit().args(["release", "sign", "--key", key]).arg(folder(version)).text();
    let publish = |version: &str, flags: &[&str], last: Value| {
        platform.publish(version, flags, &[("10_first", vec![config_map("first", version)]), ("50_last", vec![last])])
    };
    let sound = || config_map("last", "1");
    let image_of = |version: &str| {
        let offered = || {
            platform.get(VERSION)["status"]["availableUpdates"]
                .as_array()?
                .iter()
                .find(|it| it["version"] == version)
                .cloned()
        };
        text(&platform.await_some("its offer", offered)["image"]).to_owned()
    };
    let is_refused = |request: Value, reason: &str, cause: &str| {
        let image = text(&request["image"]).to_owned();
        platform.patch(json!({"desiredUpdate": null}));
        platform.patch(json!({"desiredUpdate": request}));
        let said = platform
            .await_saying(&format!("{image}\"{}", if reason == "PreconditionChecks" { ": " } else { " failure=" }));
        assert!(said.contains(&format!("ReleaseAccepted=False {reason}")) && said.contains(cause), "{said}");
        assert!(
            said.contains("Failing=False") && said.contains("Progressing=False") && !said.contains("hunter2"),
            "{said}"
        );
        assert_eq!((platform.history().len(), platform.value_of("first")), (1, String::new()));
    };
    platform.await_saying("Cluster version is");

    is_refused(
        json!({"image": publish("1.0.0", &[], sound())}),
        "PreconditionChecks",
        "refit install --apply-releases",
    );
    let edit = |version: &str, text: &str| {
        fs::write(folder(version).join("release-manifests/0000_50_last_all.yaml"), text).unwrap()
    };
    platform.install(&["--apply-releases", "--release-key", &public]);
    is_refused(
        json!({"image": publish("1.0.1", &[], sound()), "force": true}),
        "RetrievePayload",
        "cannot be verified",
    );
    let image = publish("1.0.2", &[], sound());
    sign("1.0.2", &stranger).unwrap();
    is_refused(json!({"image": image}), "RetrievePayload", "cannot be verified");

    // Changed since it was signed: under its old digest it is gone, and under its new one it is unsigned.
    let image = publish("1.0.3", &[], sound());
    sign("1.0.3", &key).unwrap();
    edit("1.0.3", &config_map("last", "evil").to_string());
    is_refused(json!({"image": image}), "RetrievePayload", "has that digest");
    platform.await_until("its new digest", || image_of("1.0.3") != image);
    is_refused(json!({"image": image_of("1.0.3")}), "RetrievePayload", "cannot be verified");

    let unknown_field = object("v1", "ConfigMap", "last", json!({"dada": {}}));
    let bad_secret = object("v1", "Secret", "last", json!({"stringData": {"password": ["hunter2"]}}));
    let unknown_kind = object("example.com/v1", "Widget", "last", json!({}));
    for (version, flags, last, asked, reason, cause) in [
        ("1.1.0", &[][..], sound(), "1.1.9", "VerifyPayloadVersion", "does not match"),
        ("1.1.1", &[], unknown_field, "", "PreconditionChecks", "dada"),
        ("1.1.2", &[], bad_secret, "", "PreconditionChecks", "Secret system-upgrade/last"),
        ("1.1.3", &[], unknown_kind, "", "PreconditionChecks", "serves no Widget"),
        ("1.1.4", &["--kubernetes=v1.35.0"], sound(), "", "PreconditionChecks", "nor the next"),
    ] {
        let image = publish(version, flags, last);
        sign(version, &key).unwrap();
        is_refused(json!({"image": image, "version": asked}), reason, cause);
    }

    let image = publish("1.2.0", &[&format!("--kubernetes={OLD}")], sound());
    sign("1.2.0", &key).unwrap();
    platform.ask_for(&image);
    platform.await_saying("Cluster version is 1.2.0");
    assert_eq!(platform.get(VERSION)["status"]["history"][0]["verified"], true);

    // refit neither makes nor signs a malformed one, so this takes a cluster that asks for no signature.
    publish("1.2.1", &[], sound());
    edit("1.2.1", "kind: [ConfigMap");
    assert!(format!("{:#}", sign("1.2.1", &key).unwrap_err()).contains("malformed"));
    platform.kubectl(&["delete", "configmap/release-keys"]);
    let digest = refit_fetch::release::Bundle::of_folder(&folder("1.2.1")).unwrap().digest;
    platform.ask_for(&format!("example.invalid/release@{digest}"));
    let said = platform.await_saying("ReleaseAccepted=False LoadPayload");
    assert!(said.contains("0000_50_last_all.yaml") && platform.value_of("first") == "1.2.0", "{said}");
    platform.patch(json!({"desiredUpdate": null}));
    platform.await_saying("ReleaseAccepted=True PayloadLoaded");
}

#[test]
fn a_new_minor_waits_for_acks_operators_and_overrides_and_a_patch_does_not() {
    let platform = Platform::set();
    platform.install(&["--apply-releases"]);
    let _operator = platform.operator(&[]);
    let placed = |namespace: &str, name, data: Value| {
        let metadata = json!({"name": name, "namespace": namespace});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
        vec![namespace, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})]
    };
    let publish = |version| {
        let gates = placed("openshift-config-managed", "admin-gates", json!({"ack-2.0-api": "Move off v1beta1."}));
        platform.publish(
            version,
            &[],
            &[("10_gates", gates), ("50_web", vec![config_map("web", version), cluster_operator("web")])],
        )
    };
    platform.ask_for(&publish("2.0.0"));
    platform.report("web", "2.0.0", ("Upgradeable", "False", "the disk is small"));
    platform.await_saying("Cluster version is 2.0.0");
    let minor = publish("2.1.0");
    platform.patch(json!({"overrides": [{"kind": "ConfigMap", "group": "", "namespace": "system-upgrade", "name": "web", "unmanaged": true}]}));
    platform.ask_for(&minor);
    let said = platform.await_saying("ClusterVersionUpgradeable\" failed because of \"MultipleReasons\"");
    assert!(["the disk is small", "Move off v1beta1", "override"].iter().all(|it| said.contains(it)), "{said}");

    platform.ask_for(&publish("2.0.1"));
    platform.await_saying("Working towards 2.0.1");
    platform.report("web", "2.0.1", AT_REST);
    platform.await_saying("Cluster version is 2.0.1");
    assert_eq!(platform.value_of("web"), "2.0.0");
    platform.ask_for(&minor);
    platform.patch(json!({"overrides": null}));
    platform.await_saying("failed because of \"AdminAckRequired\"");
    platform.await_until("the repair", || platform.value_of("web") == "2.0.1");
    for object in placed("openshift-config", "admin-acks", json!({"ack-2.0-api": "true"})) {
        platform.cluster.apply(&object.to_string()).unwrap();
    }
    platform.await_saying("Working towards 2.1.0");
    platform.patch(json!({"desiredUpdate": {"version": "2.1.7", "image": null}}));
    platform.await_saying("Invalid=True InvalidClusterVersion");
}
