use std::{fs, path::Path};

use refit_engine::world::Store;
use refit_model::backup::{BackupInfo, DatastoreKind};

use crate::site::*;

fn flip_a_bit(path: &Path) {
    let mut content = fs::read(path).unwrap();
    content[1000] ^= 1;
    fs::write(path, content).unwrap();
}

fn replace(path: &Path, from: &str, to: &str) {
    fs::write(path, fs::read_to_string(path).unwrap().replace(from, to)).unwrap();
}

#[tokio::test]
async fn a_backup_and_its_plain_snapshot_give_the_same_summary() {
    let site = Site::new();
    let backup = site.open(1).path_of(&back_up(&site.open(1), 0).await);
    let (whole, plain) = (verify(&backup).unwrap(), verify(&backup.join("etcd.db")).unwrap());
    assert_eq!((&whole.snapshot, plain.manifest), (&plain.snapshot, None));
    assert_eq!(whole.manifest.unwrap().cluster, cluster());
}

#[tokio::test]
async fn damage_to_any_file_is_named() {
    let site = Site::new();
    let store = site.open(1);
    let assert_found = async |file, damage: fn(&Path), expected| {
        let backup = store.path_of(&back_up(&store, 0).await);
        damage(&backup.join(file));
        let error = verify(&backup).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    };
    assert_found("etcd.db", flip_a_bit, "etcd.db is corrupt").await;
    assert_found("etcd.db", |path| fs::write(path, "").unwrap(), "etcd.db is truncated").await;
    assert_found("hosts/cp-1.tar", flip_a_bit, "cp-1.tar is corrupt").await;
    assert_found("hosts/cp-1.tar", |path| fs::remove_file(path).unwrap(), "cp-1.tar is missing").await;
    assert_found("backup.json", |path| fs::remove_file(path).unwrap(), "holds no backup.json").await;
    assert_found("backup.json", |path| replace(path, "{", "["), "cannot be understood").await;
    assert_found("backup.json", |path| replace(path, "hosts/", "../"), "which no backup holds").await;
    assert_found("backup.json", |path| replace(path, "etcd.db", "other"), "does not list etcd.db").await;
    assert_found("backup.json", |path| replace(path, "\"revision\": ", "\"revision\": 1"), "not the one").await;
}

#[tokio::test]
async fn a_snapshot_must_be_of_its_datastore_and_an_external_one_has_none() {
    let site = Site::new();
    let store = site.open(1);
    let keep =
        async |datastore| store.keep(BackupInfo { datastore, ..info(0) }, stream_of(&SNAPSHOT), Vec::new()).await;
    assert!(keep(DatastoreKind::Sqlite).await.unwrap_err().contains("state.db is no sound database"));
    let backup = keep(DatastoreKind::External).await.unwrap();
    assert!(store.has(&backup.name).await);
    assert_eq!(verify(&store.path_of(&backup.name)).unwrap().snapshot, None);
}
