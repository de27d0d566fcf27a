use std::sync::{Arc, Mutex};

use anyhow::Result;
use refit_cluster::Kube;
use refit_engine::world::{Cluster, ReadError, Stored, Write};
use refit_model::ledger::Ledger;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::{
    scene::{admin_and_kube, api_port, connect_edited, connect_to_port},
    support::eventually,
};

/// A loopback address at which the servers do not listen. The way in finds them, since it goes by the port alone.
const ELSEWHERE: &str = "127.0.0.2";

async fn behind_jump_host(scheme: &str, port: u16, server_name: &str) -> Result<Kube> {
    let kube = connect_edited(|cluster, _| {
        cluster["server"] = json!(format!("{scheme}://{ELSEWHERE}:{port}"));
        cluster["tls-server-name"] = json!(server_name);
    });
    kube.await.inspect(|kube| kube.add_detours(["cp"]))
}

/// Stands for one of several API servers. Shutting its tasks down closes its port and its connections.
async fn stoppable_server() -> Result<(u16, JoinSet<()>)> {
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").await?, api_port()?);
    let (port, mut tasks) = (listener.local_addr()?.port(), JoinSet::new());
    tasks.spawn(async move {
        let mut relays = JoinSet::new();
        while let Ok((mut client, _)) = listener.accept().await {
            relays.spawn(async move {
                copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", upstream)).await?).await
            });
        }
    });
    Ok((port, tasks))
}

/// Gives every request the same raw answer, and keeps their methods.
fn answer_all(listener: TcpListener, answer: &'static str) -> Arc<Mutex<Vec<String>>> {
    let methods = Arc::<Mutex<Vec<String>>>::default();
    let seen = methods.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let Ok(Some(line)) = BufReader::new(&mut client).lines().next_line().await else { continue };
            if let Ok(mut seen) = seen.lock() {
                seen.extend(line.split(' ').next().map(str::to_owned));
            }
            client.write_all(answer.as_bytes()).await.ok();
            // Closing with the request half read would reset the connection.
            client.shutdown().await.ok();
            tokio::io::copy(&mut client, &mut tokio::io::sink()).await.ok();
        }
    });
    methods
}

#[tokio::test]
async fn the_first_observation_takes_a_detour_past_an_address_that_is_closed_or_silent() {
    let port = api_port().unwrap();
    behind_jump_host("https", port, "kubernetes").await.unwrap().observe(&[]).await.unwrap();
    let _never_accepts = TcpListener::bind((ELSEWHERE, port)).await.unwrap();
    behind_jump_host("https", port, "kubernetes").await.unwrap().observe(&[]).await.unwrap();
}

#[tokio::test]
async fn a_detour_to_a_server_of_another_name_is_not_taken_and_both_failures_are_told() {
    let (port, _server) = stoppable_server().await.unwrap();
    let outcome = behind_jump_host("https", port, "another").await.unwrap().observe_nodes().await;
    let Err(ReadError::Unavailable(message)) = outcome else { panic!("it was not unavailable") };
    assert!(message.contains("directly: cannot connect") && message.contains("not trusted"), "{message}");
}

#[tokio::test]
async fn a_write_moves_to_a_detour_only_if_it_was_certainly_not_sent() {
    const STORED: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 36\r\n\r\n\
                          {\"metadata\":{\"resourceVersion\":\"1\"}}";
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let methods = answer_all(listener, STORED);
    let writes = || methods.lock().unwrap().iter().filter(|method| *method != "GET").count();
    let connect = async || behind_jump_host("http", port, "kubernetes").await.unwrap();

    assert!(matches!(connect().await.save(&Ledger::default(), None).await, Write::Done(_)));
    assert_eq!(writes(), 1);

    answer_all(TcpListener::bind((ELSEWHERE, port)).await.unwrap(), "");
    let kube = connect().await;
    assert!(matches!(kube.save(&Ledger::default(), None).await, Write::Unknown(_)));
    assert_eq!(writes(), 1);
    assert!(matches!(kube.save(&Ledger::default(), None).await, Write::Done(_)));
}

#[tokio::test]
async fn when_its_server_stops_calls_and_watches_move_to_one_that_was_found_ready() {
    let (admin, _) = admin_and_kube().await.unwrap();
    let (first_port, mut first) = stoppable_server().await.unwrap();
    let (second_port, mut second) = stoppable_server().await.unwrap();
    let kube = connect_to_port(first_port).await.unwrap();
    kube.observe(&[]).await.unwrap();
    assert!(kube.ask_api_server("cp-2", "127.0.0.1", second_port).await.unwrap().ready);

    first.shutdown().await;
    admin.create("/api/v1/nodes", json!({"metadata": {"name": "after-failover"}})).await.unwrap();
    assert!(kube.observe_nodes().await.unwrap().nodes.contains_key("after-failover"));
    let mirrored = async || kube.observe(&[]).await.ok()?.nodes.remove("after-failover");
    eventually("the watches have caught up", mirrored).await.unwrap();

    second.shutdown().await;
    let error = kube.observe_nodes().await.err().unwrap().to_string();
    assert!(error.contains("from cp-2") && error.contains("directly: cannot connect"), "{error}");
}
