//! A destination and a state folder, and things to keep in them.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use refit_engine::world::{SnapshotStream, Store};
use refit_lab::{Run, Tethered, free_ports, tools, wait_until};
use refit_model::{
    Digest, Format, Version,
    backup::{BackupInfo, ClusterIdentity, Record},
    goal::Goal,
};
use refit_store::{Backups, Identities, Location, StoreError, Verified};
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(60);

pub static SNAPSHOT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (tools, data) = (tools().unwrap(), TempDir::new().unwrap());
    let [client, peer] = free_ports().unwrap().map(|port| format!("http://127.0.0.1:{port}"));
    let mut etcd = Command::new(&tools.etcd);
    etcd.args(["--listen-client-urls", &client, "--advertise-client-urls", &client, "--listen-peer-urls", &peer]);
    etcd.arg("--data-dir").arg(data.path().join("etcd"));
    let _running = Tethered::spawn(&etcd, File::create(data.path().join("log")).unwrap()).unwrap();
    let etcdctl = |words: [&str; 3]| {
        Command::new(&tools.etcdctl).args(["--endpoints", &client]).args(words).current_dir(&data).text()
    };
    wait_until("etcd to take a write", PATIENCE, || Ok(etcdctl(["put", "key", "value"]).is_ok())).unwrap();
    etcdctl(["snapshot", "save", "saved.db"]).unwrap();
    fs::read(data.path().join("saved.db")).unwrap()
});

pub struct Site(pub TempDir);

impl Site {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn destination(&self) -> PathBuf {
        self.0.path().join("mnt/backups")
    }

    pub fn state(&self) -> PathBuf {
        self.0.path().join("state")
    }

    pub fn open(&self, keep: usize) -> Backups {
        self.open_as(&cluster(), keep)
    }

    pub fn open_as(&self, cluster: &ClusterIdentity, keep: usize) -> Backups {
        Backups::open(Location::Disk(self.destination()), cluster, keep, &self.state()).unwrap()
    }

    /// The folders in the cluster's folder, hidden ones too.
    pub fn folders(&self) -> Vec<String> {
        let root = self.open(1).path_of("");
        names_in(&root).into_iter().filter(|name| root.join(name).is_dir()).collect()
    }
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn cluster() -> ClusterIdentity {
    ClusterIdentity { name: "prod".into(), server: "https://127.0.0.1:6443".into(), fingerprint: Digest::of(b"ca") }
}

pub fn other_cluster() -> ClusterIdentity {
    ClusterIdentity { fingerprint: Digest::of(b"another ca"), ..cluster() }
}

pub fn info(second: i64) -> BackupInfo {
    BackupInfo {
        label: "manual".into(),
        taken_at: Timestamp::from_second(second).unwrap(),
        source: Some("cp-1".into()),
        datastore: Default::default(),
        etcd_version: Some(Version::new(3, 5, 16)),
        kubernetes_version: None,
    }
}

pub fn record(second: i64, pinned: &[&str]) -> Record {
    let goal = Goal::new(Version::new(1, 33, 4), vec![], vec![], Timestamp::from_second(second).unwrap());
    let pinned = pinned.iter().map(|&name| name.to_owned()).collect();
    Record {
        format: Format,
        cluster: cluster(),
        goal,
        completed: false,
        hosts: BTreeMap::new(),
        pinned,
        way_back: None,
    }
}

/// Saves it over whatever is there.
pub async fn save(store: &Backups, record: &Record) {
    let stored = store.load_record().await.unwrap();
    assert_eq!(store.save_record(record, stored.as_ref()).await, Ok(true));
}

pub fn stream_of(content: &[u8]) -> SnapshotStream {
    stream::iter(content.chunks(1000).map(Bytes::copy_from_slice).map(Ok).collect::<Vec<_>>()).boxed_local()
}

pub fn archive() -> Vec<u8> {
    let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(2000);
    builder.append_data(&mut header, "etc/kubernetes/pki/ca.key", &[b'k'; 2000][..]).unwrap();
    builder.into_inner().unwrap()
}

/// Takes a sound backup and returns its name.
pub async fn back_up(store: &Backups, second: i64) -> String {
    store.keep(info(second), stream_of(&SNAPSHOT), vec![("cp-1".into(), archive())]).await.unwrap().name
}

pub fn verify(path: &Path) -> Result<Verified, StoreError> {
    let state = TempDir::new().unwrap();
    refit_store::open(&Location::Disk(path.to_owned()), &Identities::default(), state.path()).map(|it| it.verified)
}
