use std::{fs, sync::Arc};

use anyhow::Result;
use refit_cluster::{Kube, Options};
use refit_model::{Digest, text::chain};
use serde_json::json;

use crate::{
    scene::{admin_and_kube, connect_edited, connect_to_port},
    support::Loopback,
};

const TWO_CONTEXTS: &str = "
current-context: one
contexts:
- {name: one, context: {cluster: first, user: me}}
- {name: two, context: {cluster: second, user: me}}
clusters:
- {name: first, cluster: {server: 'http://127.0.0.1:1'}}
- {name: second, cluster: {server: 'http://me:SECRET@127.0.0.1:2/'}}
";

async fn open(text: Option<&str>, context: Option<&str>) -> Result<Result<Kube, String>> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join("config");
    if let Some(text) = text {
        fs::write(&path, text)?;
    }
    let options = Options { kubeconfig: Some(path), context: context.map(Into::into) };
    Ok(Kube::connect(options, Arc::new(Loopback)).await.map_err(|error| chain(&error)))
}

#[tokio::test]
async fn a_context_chooses_the_cluster_whose_identity_holds_no_password() {
    let identity = open(Some(TWO_CONTEXTS), Some("two")).await.unwrap().unwrap().identity();
    assert_eq!((identity.name.as_str(), identity.server.as_str()), ("second", "http://127.0.0.1:2"));
    assert_eq!(identity.fingerprint, Digest::of(b"http://127.0.0.1:2"));
}

#[tokio::test]
async fn another_address_of_the_same_cluster_has_the_same_fingerprint() {
    let (_, kube) = admin_and_kube().await.unwrap();
    assert_eq!(kube.identity().fingerprint, connect_to_port(1).await.unwrap().identity().fingerprint);
}

#[tokio::test]
async fn an_unusable_kubeconfig_gives_the_next_step_and_no_credentials() {
    let with_user = |user: &str| Some(format!("{TWO_CONTEXTS}users: [{{name: me, user: {user}}}]"));
    let plugin = |script: &str| with_user(&format!("{{exec: {{command: sh, args: [-c, '{script}']}}}}"));
    let cases = [
        (None, None, "name one with --kubeconfig"),
        (Some(String::new()), None, "no current context"),
        (
            Some(TWO_CONTEXTS.to_owned()),
            Some("three"),
            "no context \"three\"; choose another with --context (it has one, two)",
        ),
        (with_user("{token: SECRET, ]"), None, "not a valid kubeconfig (line 9)"),
        (plugin("echo SECRET; exit 3"), None, "sh ended with exit status: 3"),
        (plugin("echo SECRET"), None, "did not print an ExecCredential"),
    ];
    for (text, context, advice) in cases {
        let error = open(text.as_deref(), context).await.unwrap().err().unwrap();
        assert!(error.contains(advice) && !error.contains("SECRET"), "{error}");
    }
}

#[tokio::test]
async fn an_exec_plugin_supplies_the_token() {
    let kube = connect_edited(|_, user| {
        let credential = json!({"kind": "ExecCredential", "status": {"token": user["token"]}});
        *user = json!({"exec": {"command": "echo", "args": [credential.to_string()]}});
    });
    kube.await.unwrap().observe_nodes().await.unwrap();
}
