use std::{fs, net::TcpListener};

use refit_fetch::{
    Prometheus, PrometheusError, Sample,
    updates::{Question, retrieve},
};
use refit_graph::{Failure, Graph, Offer};
use serde_json::json;

use crate::{canned::Canned, publisher::Publisher};

const ID: &str = "0f8fad5b-d9cb-469f-a165-70867728950e";

fn question(upstream: &str) -> Question<'_> {
    Question { upstream, channel: "stable-1", architecture: "arm64", cluster_id: ID, version: "1.0.0" }
}

async fn failure(question: Question<'_>) -> Failure {
    let failure = retrieve(&question, None).await.unwrap_err();
    assert!(!failure.message.contains("hunter2"), "{failure}");
    failure
}

fn available(offer: &Offer) -> Vec<&str> {
    offer.available.iter().map(|release| release.version.as_str()).collect()
}

#[tokio::test]
async fn a_real_prometheus_decides_which_updates_are_recommended() {
    // By falling version, as an offer lists them.
    let cases: [(&str, &[&str], Option<bool>, &str); 9] = [
        ("1.9.0", &["sum(up{_id=\"\"}) or 0 * vector(1 + 1)"], Some(true), "is recommended"),
        ("1.8.0", &["vector(1)"], Some(false), "Ouch"),
        ("1.7.0", &[""], Some(false), "Ouch"),
        ("1.6.0", &["up", "vector(0)", ""], Some(true), "is recommended"),
        ("1.5.0", &["up"], None, "0 samples"),
        ("1.4.0", &["vector(0) or label_replace(vector(0), 'a', 'b', '', '')"], None, "2 samples"),
        ("1.3.0", &["vector(0) / 0"], None, "NaN"),
        ("1.2.0", &["0"], None, "scalar"),
        ("1.1.0", &["sum("], None, "parse error"),
    ];
    let followers = cases.iter().map(|case| case.0).chain(["1.0.1"]).map(|version| (version, &["1.0.0"][..]));
    let publisher = Publisher::of(&Vec::from_iter(followers.chain([("1.0.0", &[][..])])));
    for (number, (version, queries, ..)) in cases.iter().enumerate() {
        publisher.risk(&format!("Risk{number}"), version, queries);
    }
    let (server, real) = (publisher.serve(), refit_lab::Prometheus::start().unwrap());
    let prometheus = Prometheus::new(real.url(), None).unwrap();

    let offer = retrieve(&question(&server.url), Some(&prometheus)).await.unwrap();
    assert_eq!((available(&offer), offer.conditional.len()), (vec!["1.9.0", "1.6.0", "1.0.1"], cases.len()));
    assert!(offer.current.image.starts_with("example.com/os@sha256:") && offer.current.channels == ["stable-1"]);
    for (update, (version, _, status, words)) in offer.conditional.iter().zip(cases) {
        assert_eq!((update.release.version.as_str(), update.recommended.status), (version, status));
        assert!(update.recommended.message.contains(words), "{update:?}");
    }
    let sample = Sample { labels: [("a".to_owned(), "b".to_owned())].into(), value: 2.5 };
    assert_eq!(prometheus.query("label_replace(vector(2.5), 'a', 'b', '', '')").await, Ok(vec![sample]));

    let without = retrieve(&question(&server.url), None).await.unwrap();
    assert_eq!(available(&without), ["1.0.1"]);
    assert!(without.conditional[0].recommended.message.contains("--prometheus URL"));
}

#[tokio::test]
async fn the_request_keeps_the_upstreams_own_parameters() {
    let server = Canned::answering("200 OK", &json!(Graph::default()).to_string());
    let failure = failure(question(&format!("http://{}/graph?channel=old&site=a%26b", server.address))).await;
    assert_eq!((failure.reason, failure.is_passing()), ("VersionNotFound", false));
    let request = server.requests.recv().unwrap();
    let line = format!("GET /graph?site=a%26b&arch=arm64&channel=stable-1&id={ID}&version=1.0.0 HTTP/1.1\n");
    assert!(request.starts_with(&line) && request.contains("accept: application/json"), "{request}");
}

#[tokio::test]
async fn bad_input_is_named_and_nothing_is_asked() {
    let server = Canned::answering("200 OK", "");
    let url = server.url();
    for (question, reason) in [
        (Question { channel: "", ..question(&url) }, "NoChannel"),
        (Question { cluster_id: "prod", ..question(&url) }, "InvalidID"),
        (Question { architecture: "", ..question(&url) }, "NoArchitecture"),
        (Question { version: "", ..question(&url) }, "NoCurrentVersion"),
        (Question { version: "1.0", ..question(&url) }, "InvalidCurrentVersion"),
        (question(&url.replace("http", "ftp")), "InvalidURI"),
    ] {
        let failure = failure(question).await;
        assert_eq!((failure.reason, failure.is_passing()), (reason, false));
    }
    assert_eq!(server.requests.try_iter().count(), 0);
}

#[tokio::test]
async fn a_garbage_server_is_a_failure_that_may_pass() {
    let sending = |answer: &str| Canned::sending(answer.to_owned());
    for (server, reason, cause) in [
        (
            Canned::answering("503 Service Unavailable", "{}"),
            "ResponseFailed",
            "unexpected HTTP status: 503 Service Unavailable",
        ),
        (Canned::answering("200 OK", "<html>Please log in</html>"), "ResponseInvalid", "no update graph"),
        (Canned::answering("200 OK", r#"{"status": "ok"}"#), "ResponseInvalid", "no update graph"),
        (Canned::answering("200 OK", &" ".repeat(Graph::MAX_BYTES + 1)), "ResponseInvalid", "larger than 16.0 MiB"),
        (sending("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"), "RemoteFailed", "reading from"),
        (
            sending("HTTP/1.1 302 Found\r\nLocation: /graph\r\nConnection: close\r\n\r\n"),
            "RemoteFailed",
            "redirects do not end",
        ),
    ] {
        let failure = failure(question(&server.url())).await;
        assert_eq!((failure.reason, failure.is_passing()), (reason, true), "{failure}");
        assert!(failure.message.contains(cause) && !failure.message.contains("--artifacts"), "{failure}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_silent_or_dead_is_given_up_on() {
    let (listener, start) = (TcpListener::bind("127.0.0.1:0").unwrap(), tokio::time::Instant::now());
    let url = format!("http://me:hunter2@{}/graph", listener.local_addr().unwrap());
    assert_eq!((failure(question(&url)).await.reason, start.elapsed().as_secs()), ("RemoteFailed", 60));
    drop(listener);
    assert_eq!(failure(question(&url)).await.reason, "RemoteFailed");
}

#[tokio::test]
async fn prometheus_gets_the_current_token_and_only_so_many_queries() {
    let node = |version| json!({"version": version, "payload": ""});
    let risk = |number| json!({"name": "R", "matchingRules": [{"type": "PromQL", "promql": {"promql": format!("q{number}")}}]});
    let group = json!({"edges": [{"from": "1.0.0", "to": "1.1.0"}], "risks": Vec::from_iter((0..101).map(risk))});
    let graph = json!({"nodes": [node("1.0.0"), node("1.1.0")], "edges": [], "conditionalEdges": [group]});
    let (upstream, token) = (Canned::answering("200 OK", &graph.to_string()), tempfile::NamedTempFile::new().unwrap());
    let verdict = async |prometheus: &Prometheus| {
        retrieve(&question(&upstream.url()), Some(prometheus)).await.unwrap().conditional.remove(0).recommended
    };
    let client_of = |server: &Canned| {
        Prometheus::new(&format!("http://{}/?key=hunter2", server.address), Some(token.path().into()))
    };

    let zero =
        json!({"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [0, "0"]}]}});
    let willing = Canned::answering("200 OK", &zero.to_string());
    let prometheus = client_of(&willing).unwrap();
    assert!(
        matches!(prometheus.query("up").await, Err(PrometheusError::Unavailable(cause)) if cause.contains("bearer token"))
    );
    fs::write(&token, "hunter2\n").unwrap();
    let recommended = verdict(&prometheus).await;
    assert!(recommended.status.is_none() && recommended.message.contains("more than 100"), "{recommended:?}");
    assert_eq!(willing.requests.try_iter().filter(|head| head.contains("authorization: Bearer hunter2")).count(), 100);

    let refusing = Canned::answering("403 Forbidden", "Forbidden");
    let recommended = verdict(&client_of(&refusing).unwrap()).await;
    assert!(recommended.message.contains("403 Forbidden") && !recommended.message.contains("hunter2"));
    assert_eq!((recommended.status, refusing.requests.try_iter().count()), (None, 1));
}
