//! Snapshots pass both ways between refit and each release's own tool.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use futures::TryStreamExt;
use refit_engine::world::Etcd;
use refit_etcd::EtcdClient;
use refit_lab::{Run, Tethered, free_ports, programs, tools, wait_until};
use refit_model::etcd::EtcdEndpoint;
use serde_json::Value;
use tempfile::TempDir;

use crate::cluster::{Loopback, PATIENCE};

/// A lone member that serves in the clear.
struct Server {
    programs: PathBuf,
    port: u16,
    _running: Tethered,
}

impl Server {
    fn start(programs: &Path, data: &Path) -> Self {
        let ports @ [port, _] = free_ports().unwrap();
        let [client, peer] = ports.map(|port| format!("http://127.0.0.1:{port}"));
        let mut etcd = Command::new(programs.join("etcd"));
        etcd.args(["--listen-client-urls", &client, "--advertise-client-urls", &client, "--listen-peer-urls", &peer]);
        let _running =
            Tethered::spawn(etcd.arg("--data-dir").arg(data), File::create(data.with_extension("log")).unwrap());
        let server = Self { programs: programs.to_owned(), port, _running: _running.unwrap() };
        wait_until("etcd", PATIENCE, || Ok(server.etcdctl(&["get", "key"]).text().is_ok())).unwrap();
        server
    }

    fn etcdctl(&self, args: &[&str]) -> Command {
        let mut etcdctl = Command::new(self.programs.join("etcdctl"));
        etcdctl.env("ETCDCTL_API", "3").arg(format!("--endpoints=127.0.0.1:{}", self.port)).args(args);
        etcdctl
    }

    fn assert_agrees_on(&self, snapshot: &Path) {
        let theirs = self.etcdctl(&["snapshot", "status", "-w", "json"]).arg(snapshot).text().unwrap();
        let (theirs, ours) = (serde_json::from_str::<Value>(&theirs).unwrap(), refit_etcd::verify(snapshot).unwrap().0);
        let figures = (&theirs["revision"], &theirs["totalKey"], &theirs["hash"]);
        assert_eq!(figures, (&ours.revision.into(), &ours.entries.into(), &ours.hash.into()), "{}", snapshot.display());
    }
}

async fn pass_both_ways(programs: &Path) {
    let folder = TempDir::new().unwrap();
    let [data, ours, theirs, restored] =
        ["data", "ours.db", "theirs.db", "restored"].map(|name| folder.path().join(name));
    let server = Server::start(programs, &data);
    for args in
        [&["put", "a", "1"][..], &["put", "gone", "2"], &["put", "a", "3"], &["del", "gone"], &["put", "b", "4"]]
    {
        server.etcdctl(args).text().unwrap();
    }
    let endpoint = EtcdEndpoint { host: "e1".into(), address: "127.0.0.1".into(), port: server.port, tls: None };
    let chunks: Vec<_> =
        EtcdClient::new(Loopback::new()).snapshot(&endpoint).await.unwrap().try_collect().await.unwrap();
    fs::write(&ours, chunks.concat()).unwrap();
    server.etcdctl(&["snapshot", "save"]).arg(&theirs).text().unwrap();

    for snapshot in [&ours, &theirs] {
        server.assert_agrees_on(snapshot);
        let holdings = refit_etcd::holdings(snapshot).unwrap();
        assert_eq!(holdings.keys, [("a".to_owned(), 4), ("b".to_owned(), 6)].into());
        assert_eq!(holdings.members.iter().flat_map(|it| &it.peer_urls).collect::<Vec<_>>(), ["http://localhost:2380"]);
    }
    for args in [
        &["user", "add", "root:secret"][..],
        &["role", "add", "root"],
        &["user", "grant-role", "root", "root"],
        &["auth", "enable"],
    ] {
        server.etcdctl(args).text().unwrap();
    }
    server.etcdctl(&["--user=root:secret", "snapshot", "save"]).arg(&theirs).text().unwrap();
    assert_eq!([&ours, &theirs].map(|snapshot| refit_etcd::holdings(snapshot).unwrap().has_auth), [false, true]);

    server.etcdctl(&["snapshot", "restore"]).arg(&ours).arg("--data-dir").arg(&restored).text().unwrap();
    assert_eq!(Server::start(programs, &restored).etcdctl(&["get", "", "--prefix"]).text().unwrap(), "a\n3\nb\n4");
}

#[tokio::test]
async fn snapshots_pass_both_ways_in_every_release() {
    for version in ["3.2.21", "3.3.11", "3.4.16"] {
        pass_both_ways(&programs(&format!("etcd={version}"), &["etcd", "etcdctl"]).unwrap()).await;
    }
    pass_both_ways(tools().unwrap().etcd.parent().unwrap()).await;
}
