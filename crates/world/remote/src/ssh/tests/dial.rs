use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket},
};

use super::*;

/// Carries bytes both ways, and passes on either side's close.
async fn assert_dials(ssh: &Ssh) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let payload: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();

    let mut near = ssh.dial("node", "127.0.0.1", port).await.unwrap();
    let mut far = listener.accept().await.unwrap().0;
    let echo = async {
        let mut received = vec![0; payload.len()];
        far.read_exact(&mut received).await?;
        far.write_all(&received).await?;
        far.shutdown().await
    };
    let mut echoed = Vec::new();
    let ask = async {
        near.write_all(&payload).await?;
        near.read_to_end(&mut echoed).await
    };
    tokio::try_join!(echo, ask).unwrap();
    assert!(echoed == payload);

    let near = ssh.dial("node", "127.0.0.1", port).await.unwrap();
    let mut far = listener.accept().await.unwrap().0;
    drop(near);
    assert_eq!(far.read(&mut [0]).await.unwrap(), 0);
    if matches!(ssh.link("node").unwrap().way, crate::ssh::link::Way::Ssh(_)) {
        // The far side stays open all the while.
        let folder = socket_folder(&master_socket(ssh).await);
        eventually("only the master is left", || processes_naming(&folder) == 1).await;
        eventually("the host's command ends", || processes_naming(&format!("127.0.0.1\0{port}\0")) == 0).await;
    }

    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let refusal = ssh.dial("node", "127.0.0.1", closed.local_addr().unwrap().port()).await.unwrap_err();
    assert!(matches!(&refusal, HostError::Failed(cause) if cause.starts_with("Connection refused")), "{refusal:?}");
    assert_fails(ssh.dial("node", AWKWARD, port).await, &["Failed", "is not a host name"]);
}

#[tokio::test]
async fn with_forwarding_only_a_failed_dial_runs_a_command() {
    let server = Server::start();
    server.program("bash", r#"echo ran >>~/commands; exec /bin/bash "$@""#);
    assert_dials(&server.ssh()).await;
    assert_eq!(server.text_of("commands"), "ran\n");
}

#[tokio::test]
async fn without_forwarding_a_command_carries_the_stream() {
    let server = Server::with("AllowTcpForwarding no");
    // A stream has no end mark, so only noise before it can be kept out. The login shell itself is gone by the end.
    server.program("login", r#"echo Welcome; exec sh -c "$SSH_ORIGINAL_COMMAND""#);
    assert_dials(&server.ssh()).await;
}

#[tokio::test]
async fn a_local_host_dials_directly() {
    let folder = tempfile::tempdir().unwrap();
    assert_dials(&ssh_for(folder.path(), "node ansible_connection=local", Options::default())).await;
}
