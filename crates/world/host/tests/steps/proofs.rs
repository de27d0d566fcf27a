//! A step's own proof, against a server on a loopback port.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use super::*;

const UNWELL: &str = "HTTP/1.0 500 Internal Server Error\r\n\r\nsyncloop failed";

/// Replaces and restarts the kubelet, and then gives it a second to say `ok`.
fn upgrade_with(node: &Node, responses: [&'static str; 3]) -> Entry {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for response in responses {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(response.as_bytes()).unwrap();
        }
    });
    let expect =
        Op::Expect { what: "health".into(), port, path: "/healthz".into(), text: "ok".into(), within_seconds: 1 };
    node.run(&order(vec![node.replace("kubelet", "new"), restart(), expect]))
}

#[test]
fn a_proof_is_polled_until_both_status_and_body_are_right() {
    let responses = ["HTTP/1.0 503 No\r\n\r\nok", "HTTP/1.0 200 ok\r\n\r\nstarting", "HTTP/1.0 200 OK\r\n\r\nok"];
    let entry = upgrade_with(&Node::new(), responses);
    assert_eq!((entry.state, entry.timings[2].millis), (StepState::Committed, 1000));
}

#[test]
fn a_proof_that_fails_reverts_the_step_and_quotes_the_restarted_unit() {
    let node = Node::new();
    let entry = upgrade_with(&node, ["", "not HTTP", UNWELL]);
    assert_eq!((entry.state, node.read("kubelet").as_str()), (StepState::Reverted, "old"));
    assert!(entry.error.unwrap().ends_with("answered 500: syncloop failed; kubelet says: unknown flag"));
}
