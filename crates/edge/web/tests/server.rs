//! The protocol, reloading, and connections on loopback.
#![allow(clippy::unwrap_used)]

use std::{
    cell::{Cell, RefCell},
    io::read_to_string,
    sync::Arc,
};

use bytes::Bytes;
use http::{Request, Response};
use refit_graph::{Catalog, Data, Graph, Source};
use refit_web::graph::{Reloader, Site, serve};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

const GRAPH: &str = "/graph?channel=stable-1";
const VERSIONED: &str = "application/vnd.redhat.cincinnati.v1+json";
const BLOCKS_NOTHING: &str = "{to: 1.1.0, from: nothing}";
const BLOCKS_THE_EDGE: &str = "{to: 1.1.0, from: .*}";
const BROKEN: &str = "{to: 1.1.0";

/// One edge, on amd64 alone.
fn catalog(block: &str) -> Result<Catalog, String> {
    let release = |version: &str, next: &str| Source {
        version: version.to_owned(),
        architecture: Some("amd64".to_owned()),
        next: vec![next.to_owned()],
        ..Source::default()
    };
    let files = [("channels/a.yaml", "{name: stable-1, versions: [1.0.0, 1.1.0]}"), ("blocked-edges/a.yaml", block)];
    Catalog::build(&[release("1.0.0", "1.1.0"), release("1.1.0", "1.2.0")], &Data::read(files))
        .map_err(|mistakes| mistakes[0].to_string())
}

fn site() -> Site {
    Site::new(catalog(BLOCKS_NOTHING).unwrap())
}

fn get(site: &Site, target: &str, headers: &[(&str, &str)]) -> Response<Bytes> {
    let request = headers.iter().fold(Request::get(target), |request, (name, value)| request.header(*name, *value));
    site.answer(&request.body(()).unwrap())
}

fn header<'a>(answer: &'a Response<Bytes>, name: &str) -> Option<&'a str> {
    answer.headers().get(name).map(|value| value.to_str().unwrap())
}

fn body(answer: &Response<Bytes>) -> Value {
    serde_json::from_slice(answer.body()).unwrap()
}

fn edges(site: &Site) -> usize {
    body(&get(site, GRAPH, &[]))["edges"].as_array().unwrap().len()
}

#[test]
fn every_route_gives_the_same_graph_to_any_origin() {
    let (site, expected) = (site(), json!(catalog(BLOCKS_NOTHING).unwrap().graph("stable-1", "amd64")));
    assert_eq!(expected["edges"], json!([[0, 1]]));
    for prefix in ["", "/v1", "/api/upgrades_info", "/api/upgrades_info/v1"] {
        let answer = get(&site, &format!("{prefix}/graph?id=x&channel=stable%2D1&version=9"), &[]);
        assert_eq!((&body(&answer), header(&answer, "access-control-allow-origin")), (&expected, Some("*")));
        assert_eq!(body(&get(&site, &format!("{prefix}/openapi"), &[]))["openapi"], "3.0.3");
    }
    for unknown in ["channel=fast-1", "channel=stable-1&arch=arm64", "channel=stable-1&arch=vax"] {
        let answer = get(&site, &format!("/graph?{unknown}"), &[]);
        assert_eq!((answer.status().as_u16(), body(&answer)), (200, json!(Graph::default())));
    }
}

#[test]
fn other_routes_and_methods_get_an_empty_answer() {
    for (method, target, status) in
        [("GET", "/", 404), ("GET", "/graph/", 404), ("POST", GRAPH, 405), ("OPTIONS", GRAPH, 204)]
    {
        let answer = site().answer(&Request::builder().method(method).uri(target).body(()).unwrap());
        assert_eq!((answer.status().as_u16(), answer.body().len()), (status, 0), "{method} {target}");
    }
}

#[test]
fn accept_decides_the_content_type() {
    let content_type = |headers: &[_]| {
        let answer = get(&site(), GRAPH, headers);
        assert_eq!(answer.status(), 200, "{headers:?}");
        header(&answer, "content-type").unwrap().to_owned()
    };
    for accept in ["application/json", "*/*", "*", "application/*"] {
        assert_eq!(content_type(&[("accept", accept)]), "application/json");
    }
    assert_eq!([content_type(&[]), content_type(&[("accept", VERSIONED)])], [VERSIONED; 2]);
}

#[test]
fn bad_requests_get_the_protocols_errors_in_its_order() {
    let malformed = |name: &str, given: &str, regex: &str| {
        format!("invalid client parameters: {name} '{given}' does not match regex '{regex}'")
    };
    let cases: &[(&str, &str, u16, &str, &str)] = &[
        ("text/html", "arch=X", 406, "invalid_content_type", "invalid Content-Type requested"),
        ("application/json; charset=utf-8", "channel=a", 406, "invalid_content_type", "invalid Content-Type requested"),
        ("*/*", "arch=X", 400, "missing_params", "mandatory client parameters missing: channel"),
        ("*/*", "arch=X&channel=A%22", 400, "invalid_params", &malformed("channel", "A\"", r"^[0-9a-z\-\.]+$")),
        ("*/*", "channel=", 400, "invalid_params", &malformed("channel", "", r"^[0-9a-z\-\.]+$")),
        ("*/*", "arch=x86_64&channel=a", 400, "invalid_params", &malformed("arch", "x86_64", "^[0-9a-z]+$")),
        ("*/*", "arch=&channel=a", 400, "invalid_params", &malformed("arch", "", "^[0-9a-z]+$")),
    ];
    for &(accept, query, status, kind, value) in cases {
        let answer = get(&site(), &format!("/graph?{query}"), &[("accept", accept)]);
        assert_eq!((answer.status().as_u16(), body(&answer)), (status, json!({"kind": kind, "value": value})));
    }
}

#[test]
fn gzip_is_sent_only_to_those_who_take_it() {
    let site = site();
    let (plain, packed) = (get(&site, GRAPH, &[]), get(&site, GRAPH, &[("accept-encoding", "gzip")]));
    assert_eq!(read_to_string(flate2::read::GzDecoder::new(&packed.body()[..])).unwrap().as_bytes(), plain.body());
    assert_ne!(header(&plain, "etag"), header(&packed, "etag"));
    assert_eq!(header(&packed, "vary"), Some("Accept, Accept-Encoding"));

    let encodings = ["br, GZIP;q=0.5", "*", "gzip; q=0.0, *", "identity", "gzipped"];
    let is_packed =
        encodings.map(|it| header(&get(&site, GRAPH, &[("accept-encoding", it)]), "content-encoding").is_some());
    assert_eq!(is_packed, [true, true, false, false, false]);
}

#[test]
fn an_etag_holds_across_servers_until_the_graph_changes() {
    let etag = header(&get(&site(), GRAPH, &[]), "etag").unwrap().to_owned();
    for known in [&etag, &format!("\"other\", W/{etag}"), "*"] {
        let answer = get(&site(), GRAPH, &[("if-none-match", known)]);
        assert_eq!((answer.status().as_u16(), answer.body().len(), header(&answer, "etag")), (304, 0, Some(&*etag)));
    }
    let changed = Site::new(catalog(BLOCKS_THE_EDGE).unwrap());
    assert_eq!(get(&changed, GRAPH, &[("if-none-match", &etag)]).status(), 200);
}

/// One block in a file, and a stamp that counts its edits.
struct Disk {
    block: Cell<&'static str>,
    edits: Cell<u64>,
    edit_during_load: Cell<Option<&'static str>>,
    fault: RefCell<Option<String>>,
}

impl Disk {
    fn with(block: &'static str) -> Self {
        Self { block: block.into(), edits: 0.into(), edit_during_load: None.into(), fault: None.into() }
    }

    fn write(&self, block: &'static str) {
        self.block.set(block);
        self.edits.update(|edits| edits + 1);
    }

    fn load(&self) -> Result<Catalog, String> {
        let loaded = self.fault.borrow().clone().map_or_else(|| catalog(self.block.get()), Err);
        self.edit_during_load.take().into_iter().for_each(|block| self.write(block));
        loaded
    }
}

#[test]
fn bad_data_leaves_the_last_good_graph_until_it_is_mended() {
    assert!(Reloader::start(|| 0, || catalog(BROKEN)).is_err());
    let disk = Disk::with(BLOCKS_THE_EDGE);
    let mut reloader = Reloader::start(|| disk.edits.get(), || disk.load()).unwrap();
    let site = reloader.site();
    let state = || {
        let ready = get(&site, "/readyz", &[]);
        (edges(&site), ready.status().as_u16(), ready.body().starts_with(b"stale"))
    };
    assert_eq!((reloader.poll(), state()), (None, (0, 200, false)));

    disk.write(BROKEN);
    let news: Vec<_> = (0..100).filter_map(|_| reloader.poll()).collect();
    assert!(matches!(&news[..], [Err(cause)] if cause.starts_with("blocked-edges/a.yaml")), "{news:?}");
    assert_eq!(state(), (0, 200, true));

    disk.write(BLOCKS_NOTHING);
    assert_eq!((reloader.reload(), state()), (Ok(()), (1, 200, false)));
    assert_eq!([reloader.poll(), reloader.poll()], [None, None]);
}

#[test]
fn files_that_are_being_written_are_not_served() {
    let disk = Disk::with(BLOCKS_THE_EDGE);
    let mut reloader = Reloader::start(|| disk.edits.get(), || disk.load()).unwrap();
    disk.write(BLOCKS_NOTHING);
    assert_eq!((reloader.poll(), edges(&reloader.site())), (None, 0));
    disk.edit_during_load.set(Some(BLOCKS_NOTHING));
    assert_eq!((reloader.poll(), edges(&reloader.site())), (None, 0));
    assert_eq!(([reloader.poll(), reloader.poll()], edges(&reloader.site())), ([None, Some(Ok(()))], 1));
}

#[test]
fn a_block_is_not_lost_to_a_fault_that_passes() {
    let disk = Disk::with(BLOCKS_NOTHING);
    let mut reloader = Reloader::start(|| disk.edits.get(), || disk.load()).unwrap();
    disk.write(BLOCKS_THE_EDGE);
    disk.fault.replace(Some("too many open files".to_owned()));
    assert_eq!([reloader.poll(), reloader.poll()], [None, Some(Err("too many open files".to_owned()))]);
    disk.fault.take();
    assert_eq!(((0..30).find_map(|_| reloader.poll()), edges(&reloader.site())), (Some(Ok(())), 0));
}

/// All that the server sends until it closes the connection.
async fn exchange(request: &[u8]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let server = tokio::spawn(serve(listener, Arc::new(site())));
    client.write_all(request).await.unwrap();
    let mut answer = Vec::new();
    // A server that leaves part of a request unread ends with a reset.
    let _ = client.read_to_end(&mut answer).await;
    server.abort();
    String::from_utf8(answer).unwrap()
}

#[tokio::test]
async fn one_connection_carries_several_requests_and_head_has_no_body() {
    let requests = format!("HEAD {GRAPH} HTTP/1.1\r\n\r\nGET /livez HTTP/1.1\r\nConnection: close\r\n\r\n");
    let answers = exchange(requests.as_bytes()).await;
    let length = format!("content-length: {}\r\n", get(&site(), GRAPH, &[]).body().len());
    assert_eq!(answers.matches("200 OK").count(), 2, "{answers}");
    assert!(answers.contains(&length) && !answers.contains("nodes") && answers.ends_with("ok\n"), "{answers}");
}

#[tokio::test]
async fn garbage_and_a_head_without_end_are_turned_away() {
    assert!(exchange(b"\x16\x03\x01 hello\r\n\r\n").await.starts_with("HTTP/1.1 400"));
    let endless = format!("GET /livez HTTP/1.1\r\nX: {}", "x".repeat(20_000));
    assert!(exchange(endless.as_bytes()).await.starts_with("HTTP/1.1 431"));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stalls_loses_its_connection() {
    let start = tokio::time::Instant::now();
    assert_eq!(exchange(b"GET /livez HT").await, "");
    assert!((30..=330).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
}
