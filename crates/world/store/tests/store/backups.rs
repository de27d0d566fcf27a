use std::{env, fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use futures::{FutureExt, StreamExt, channel::oneshot, stream};
use refit_engine::world::{SnapshotStream, Store};
use refit_lab::{Run, tools, wait_until};
use refit_model::backup::{BackupInfo, ClusterIdentity};
use refit_store::{Backups, Location, remembered};

use crate::site::*;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// A snapshot that stops halfway until `resume` is sent.
fn held_snapshot() -> (oneshot::Sender<()>, SnapshotStream) {
    let (resume, resumed) = oneshot::channel();
    let (first, second) = SNAPSHOT.split_at(SNAPSHOT.len() / 2);
    (resume, stream_of(first).chain(resumed.map(|_| stream_of(second)).flatten_stream()).boxed_local())
}

#[tokio::test]
async fn reading_creates_nothing() {
    let site = Site::new();
    let store = site.open(1);
    assert!(!store.has("anything").await);
    assert_eq!(store.load_record().await, Ok(None));
    assert_eq!(remembered(&site.state(), &cluster()).unwrap(), None);
    store.prune().await.unwrap();
    assert_eq!(names_in(site.0.path()), [""; 0]);
}

#[tokio::test]
async fn a_backup_is_private_and_etcdutl_restores_it() {
    let site = Site::new();
    fs::create_dir_all(site.destination()).unwrap();
    fs::set_permissions(site.destination(), fs::Permissions::from_mode(0o755)).unwrap();
    let store = site.open(1);
    let name = back_up(&store, 0).await;

    let cluster_folder = site.destination().join(format!("prod-{}", cluster().fingerprint.short()));
    let backup = cluster_folder.join("19700101T000000Z-manual");
    assert_eq!(store.path_of(&name), backup);
    assert_eq!(names_in(&backup), ["backup.json", "etcd.db", "hosts"]);
    assert_eq!(["..", ".", "hosts"].map(|name| mode(&backup.join(name))), [0o700; 3]);
    assert_eq!(["backup.json", "etcd.db", "hosts/cp-1.tar"].map(|name| mode(&backup.join(name))), [0o600; 3]);
    assert_eq!(mode(&site.destination()), 0o755);
    assert!(store.has(&name).await);

    let mut etcdutl = Command::new(&tools().unwrap().etcdutl);
    etcdutl.args(["snapshot", "restore", "--data-dir"]).arg(site.0.path().join("restored"));
    etcdutl.arg(backup.join("etcd.db")).text().unwrap();
}

#[tokio::test]
async fn a_renamed_cluster_finds_its_folder_and_another_of_the_same_name_does_not() {
    let site = Site::new();
    let name = back_up(&site.open(1), 0).await;
    assert!(site.open_as(&ClusterIdentity { name: "renamed".into(), ..cluster() }, 1).has(&name).await);
    assert!(!site.open_as(&other_cluster(), 1).has(&name).await);
}

#[tokio::test]
async fn odd_names_stay_inside_the_destination() {
    let site = Site::new();
    let store = site.open_as(&ClusterIdentity { name: "../../é:".repeat(99), ..cluster() }, 1);
    let files = ["../a", "a", "/a"].map(|host| (host.to_owned(), archive())).to_vec();
    let backup = store.keep(BackupInfo { label: "../x".into(), ..info(0) }, stream_of(&SNAPSHOT), files).await.unwrap();
    let path = store.path_of(&backup.name);
    assert_eq!(path.ancestors().nth(2), Some(site.destination().as_path()));
    assert_eq!(verify(&path).unwrap().manifest.unwrap().files.len(), 4);
}

#[tokio::test]
async fn backups_in_one_second_each_get_a_name() {
    let site = Site::new();
    let mut names = futures::future::join_all((0..4).map(async |_| back_up(&site.open(1), 0).await)).await;
    names.sort();
    assert_eq!(site.folders(), names);
    for name in names {
        assert!(site.open(1).has(&name).await);
    }
}

#[tokio::test]
async fn bad_input_leaves_only_the_older_backup() {
    let site = Site::new();
    let store = site.open(1);
    let older = back_up(&store, 0).await;
    let broken = stream_of(&SNAPSHOT).chain(stream::iter([Err("connection reset".to_owned())])).boxed_local();
    for (snapshot, archive, cause) in [
        (broken, archive(), "broke off: connection reset"),
        (stream_of(&SNAPSHOT[..9000]), archive(), "is truncated"),
        (stream_of(&SNAPSHOT), archive()[..1500].to_vec(), "not a readable tar archive"),
    ] {
        let error = store.keep(info(1), snapshot, vec![("cp-1".into(), archive)]).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!(site.folders(), [older.as_str()]);
    }
}

/// Runs itself again under a limit on file size, which fails a write as a full disk does and needs no root.
#[tokio::test]
async fn a_failed_write_leaves_only_the_older_backup() {
    const SITE: &str = "REFIT_TEST_FULL_DESTINATION";
    if let Some(destination) = env::var_os(SITE) {
        let store =
            Backups::open(Location::parse(destination.as_ref()).unwrap(), &cluster(), 1, destination.as_ref()).unwrap();
        let never_ending = stream_of(&[0; 100_000]).chain(stream::pending()).boxed_local();
        return println!("{}", store.keep(info(1), never_ending, vec![]).await.unwrap_err());
    }
    let site = Site::new();
    let older = back_up(&site.open(1), 0).await;
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 8; exec "$0" --nocapture a_failed_write"#]);
    let output = limited.arg(env::current_exe().unwrap()).env(SITE, site.destination()).text().unwrap();
    assert!(output.contains("etcd.db: File too large") && output.contains("make room there"), "{output}");
    assert_eq!(site.folders(), [older.as_str()]);
    verify(&site.open(1).path_of(&older)).unwrap();
}

#[tokio::test]
async fn a_dropped_backup_removes_itself() {
    let site = Site::new();
    let (store, (_resume, snapshot)) = (site.open(1), held_snapshot());
    let mut keeping = Box::pin(store.keep(info(0), snapshot, vec![]));
    assert!(keeping.as_mut().now_or_never().is_none());
    wait_until("the partial backup", PATIENCE, || Ok(site.folders().len() == 1)).unwrap();
    drop(keeping);
    wait_until("its removal", PATIENCE, || Ok(site.folders().is_empty())).unwrap();
}

#[tokio::test]
async fn a_killed_runs_leftover_goes_and_a_running_backup_stays() {
    let site = Site::new();
    let (store, (resume, snapshot)) = (site.open(1), held_snapshot());
    let mut slow = Box::pin(store.keep(info(0), snapshot, vec![]));
    assert!(slow.as_mut().now_or_never().is_none());
    wait_until("the partial backup", PATIENCE, || Ok(site.folders().len() == 1)).unwrap();
    let quick = back_up(&site.open(1), 1).await;
    resume.send(()).unwrap();
    let slow = slow.await.unwrap().name;

    fs::create_dir_all(store.path_of(".partial-killed/hosts")).unwrap();
    let last = back_up(&store, 2).await;
    assert_eq!(site.folders(), [slow, quick, last]);
}

#[test]
fn a_file_as_destination_is_refused_on_opening() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error =
        Backups::open(Location::parse(file.path()).unwrap(), &cluster(), 1, file.path()).unwrap_err().to_string();
    assert!(error.contains("refit needs a folder"), "{error}");
}

#[tokio::test]
async fn a_trial_is_verified_like_a_backup_and_leaves_the_destination_as_it_was() {
    let site = Site::new();
    let store = site.open(1);
    let trial =
        async |snapshot| store.try_keeping((info(2), stream_of(snapshot), vec![("cp-1".into(), archive())])).await;
    assert_eq!(trial(&SNAPSHOT).await, Ok(()));
    assert!(trial(&SNAPSHOT[..5000]).await.is_err());
    assert_eq!(names_in(site.0.path()), [""; 0]);
    let kept = back_up(&store, 1).await;
    assert_eq!(trial(&SNAPSHOT).await, Ok(()));
    assert_eq!(site.folders(), [kept]);
}
