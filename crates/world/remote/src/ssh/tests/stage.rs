use std::os::unix::fs::MetadataExt;

use refit_model::{machine::Audit, step::Op};

use super::*;

/// Stands in for refit's host part. It logs requests, and gives the reply in the file named as the request is.
const HOST_PART: &str = r#"#!/bin/sh
cd ~ || exit
case $2 in
  serve) cat "reply-$(tee -a requests | cut -d '"' -f 4)" ;;
  receive) cat >"received-$3" ;;
esac
"#;

fn ssh_with_binary(server: &Server, content: &str) -> Ssh {
    let node_binaries = [(Arch::new(std::env::consts::ARCH), server.write("refit", content).into())].into();
    server.ssh_with("", Options { node_binaries, ..Options::default() })
}

fn reply_to(server: &Server, request: &str, reply: &Reply) {
    server.write(&format!("reply-{request}"), &serde_json::to_string(reply).unwrap());
}

fn replacing(blobs: &[Digest]) -> Step {
    Step {
        id: "a".into(),
        ops: blobs.iter().map(|blob| Op::ReplaceFile { path: "/a".into(), content: *blob }).collect(),
    }
}

#[tokio::test]
async fn staging_installs_the_binary_once_and_sends_only_what_is_missing() {
    let server = Server::start();
    let content = "blob".repeat(1 << 20);
    let (missing, present) = (Digest::of(content.as_bytes()), Digest::of(b"present"));
    reply_to(&server, "missing", &Reply::Missing { blobs: vec![missing] });
    reply_to(&server, "stage", &Reply::Done);
    let (ssh, steps) = (ssh_with_binary(&server, HOST_PART), [replacing(&[missing, present])]);

    assert_fails(ssh.stage("node", &steps).await, &["Failed", "is not on this machine"]);
    let installed = fs::metadata(server.path("state/bin/refit")).unwrap();
    ssh.provide([(missing, server.write("blob", &content).into())].into());
    ssh.stage("node", &steps).await.unwrap();

    assert!(server.text_of(&format!("received-{missing}")) == content);
    assert!(
        server.text_of("requests").ends_with(&serde_json::to_string(&Request::Stage { steps: steps.into() }).unwrap())
    );
    assert_eq!(fs::metadata(server.path("state/bin/refit")).unwrap().ino(), installed.ino());
    assert_eq!(fs::metadata(server.path("state")).unwrap().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn a_binary_that_is_absent_or_does_not_run_leaves_the_old_one() {
    let server = Server::start();
    server.write("state/bin/refit", "old");
    assert_fails(server.ssh().stage("node", &[]).await, &["Failed", "--node-binary", "=PATH"]);
    let ssh = ssh_with_binary(&server, "#!/bin/sh\necho GLIBC_2.99 not found >&2; exit 1");
    assert_fails(ssh.stage("node", &[]).await, &["Failed", "GLIBC_2.99 not found", "does not run on this host"]);
    // Its digest is remembered, so this stands for damage on the way.
    server.write("refit", HOST_PART);
    assert_fails(ssh.stage("node", &[]).await, &["Failed", "wrong checksum"]);
    assert_eq!(server.text_of("state/bin/refit"), "old");
    assert_eq!(fs::read_dir(server.path("state/bin")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_receiver_that_gives_up_early_is_quoted() {
    let server = Server::start();
    let blob = Digest::of(b"blob");
    reply_to(&server, "missing", &Reply::Missing { blobs: vec![blob] });
    let ssh = ssh_with_binary(&server, &HOST_PART.replace(r#"cat >"received-$3""#, "echo No space left >&2; exit 1"));
    ssh.provide([(blob, "/dev/zero".into())].into());
    assert_eq!(ssh.stage("node", &[replacing(&[blob])]).await, Err(HostError::Failed("No space left".into())));
}

#[tokio::test]
async fn each_reply_becomes_its_outcome() {
    let server = Server::start();
    fs::create_dir_all(server.path("state/bin")).unwrap();
    fs::rename(server.program("refit", HOST_PART), server.path("state/bin/refit")).unwrap();
    let (ssh, journal) = (server.ssh(), Journal { epoch: 3, ..Journal::default() });
    let order = Order { step: replacing(&[]), epoch: 3, attempt: 1, timeout_seconds: 60 };
    for (reply, outcome) in [
        (Reply::Started { journal: journal.clone() }, Ok(journal)),
        (Reply::Fenced { epoch: 4 }, Err(HostError::Fenced(4))),
        (Reply::Failed { error: "busy".into() }, Err(HostError::Failed("busy".into()))),
    ] {
        reply_to(&server, "start", &reply);
        assert_eq!(ssh.start("node", &order).await, outcome);
    }
    reply_to(&server, "tidy", &Reply::Done);
    ssh.tidy("node", &[], &[]).await.unwrap();
    server.write("reply-tidy", "nonsense");
    assert_fails(ssh.tidy("node", &[], &[]).await, &["Failed", "nonsense"]);
}

#[tokio::test]
async fn an_audit_brings_the_host_part_along() {
    let server = Server::start();
    let audit = Audit { forced: true, ..Audit::default() };
    reply_to(&server, "audit", &Reply::Audited(audit.clone()));
    assert_eq!(ssh_with_binary(&server, HOST_PART).audit("node").await, Ok(audit));
}
