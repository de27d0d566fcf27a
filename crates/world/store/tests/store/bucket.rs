use std::{path::Path, sync::LazyLock};

use refit_engine::world::Store;
use refit_lab::S3;
use refit_store::{Backups, Identities, Location, StoreError, Verified};

use crate::site::{SNAPSHOT, Site, back_up, cluster, info, record, save, stream_of};

static SERVER: LazyLock<S3> = LazyLock::new(|| S3::start(false).unwrap());
const DAYS: i64 = 24 * 3600;

/// `changed` takes the place of one of the server's variables.
fn place(address: &str, changed: (&str, &str)) -> Location {
    let usual = |name: &str| SERVER.variables().into_iter().find(|(it, _)| *it == name).map(|(_, value)| value);
    let variable = |name: &str| if name == changed.0 { Some(changed.1.to_owned()) } else { usual(name) };
    Location::parse_with(Path::new(address), variable).unwrap()
}

fn store(site: &Site, prefix: &str, keep: usize) -> Backups {
    Backups::open(place(&format!("s3://{}/{prefix}/", S3::BUCKET), ("", "")), &cluster(), keep, &site.state()).unwrap()
}

async fn verify(site: &Site, backup: Location) -> Result<Verified, StoreError> {
    let state = site.state();
    let open = move || refit_store::open(&backup, &Identities::default(), &state).map(|opened| opened.verified);
    tokio::task::spawn_blocking(open).await.unwrap()
}

fn key_of(store: &Backups, name: &str) -> String {
    store.path_of(name).display().to_string().split_once(&format!("{}/", S3::BUCKET)).unwrap().1.to_owned()
}

fn put(key: &str, content: &str) {
    SERVER.curl(key, &["--request", "PUT", "--data-binary", content]).unwrap();
}

#[tokio::test]
async fn a_backup_of_several_parts_comes_back_whole_and_a_changed_one_is_refused() {
    let site = Site::new();
    let store = store(&site, "parts", 1);
    let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    let large: Vec<u8> = (0..17_u32 << 20).map(|n| (n % 251) as u8).collect();
    header.set_size(large.len() as u64);
    builder.append_data(&mut header, "large", &large[..]).unwrap();
    let backup =
        store.keep(info(0), stream_of(&SNAPSHOT), vec![("cp-1".into(), builder.into_inner().unwrap())]).await.unwrap();

    let verified = verify(&site, store.location_of(&backup.name)).await.unwrap();
    assert_eq!(verified.manifest.unwrap().backup, backup);
    let snapshot = store.location_of(&backup.name).join("etcd.db");
    assert_eq!(verify(&site, snapshot).await.unwrap().snapshot, backup.snapshot);

    put(&format!("{}/etcd.db", key_of(&store, &backup.name)), "cut");
    assert!(!store.has(&backup.name).await);
    let error = verify(&site, store.location_of(&backup.name)).await.unwrap_err().to_string();
    assert!(error.starts_with("s3://vault/parts/") && error.contains("truncated"), "{error}");
}

#[tokio::test]
async fn pruning_spares_pins_and_strangers_and_what_a_kill_has_left_goes_later() {
    let site = Site::new();
    let store = store(&site, "pruned", 1);
    let names = [back_up(&store, 0).await, back_up(&store, 0).await, back_up(&store, 1).await];
    assert!(names[1].ends_with("-manual-2"), "{names:?}");
    save(&store, &record(0, &[&names[0]])).await;
    let [stranger, claim, leftover] = ["notes/todo", ".partial-19700101T000009Z-x", "19700101T000009Z-x/etcd.db"];
    [stranger, claim, leftover].iter().for_each(|name| put(&key_of(&store, name), "x"));
    let exists = |name| SERVER.curl(&key_of(&store, name), &[]).is_ok();

    back_up(&store, DAYS).await;
    assert!(exists(leftover), "it may still be under way");
    let newest = back_up(&store, 3 * DAYS).await;
    store.prune().await.unwrap();
    let mut kept = Vec::new();
    for name in names.iter().chain([&newest]) {
        kept.push(store.has(name).await);
    }
    assert_eq!(kept, [true, false, false, true]);
    assert_eq!([stranger, claim, leftover].map(exists), [true, false, false]);
}

#[tokio::test]
async fn the_record_is_shared_and_swapped_and_its_copy_serves_while_the_bucket_is_away() {
    let (here, there) = (Site::new(), Site::new());
    let (first, second) = (store(&here, "record", 1), store(&there, "record", 1));
    save(&first, &record(1, &[])).await;
    assert_eq!(second.save_record(&record(2, &[]), None).await, Ok(false));
    assert_eq!(second.save_record(&record(1, &["pin"]), Some(&record(1, &[]))).await, Ok(true));
    assert_eq!(first.load_record().await, Ok(Some(record(1, &["pin"]))));

    let away = place("s3://vault/record", ("AWS_SECRET_ACCESS_KEY", "wrong"));
    let away = Backups::open(away, &cluster(), 1, &here.state()).unwrap();
    assert_eq!(away.load_record().await, Ok(Some(record(1, &[]))));
    assert!(away.prune().await.is_err());
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_no_secret() {
    let site = Site::new();
    for (changed, cause) in [
        (("AWS_SECRET_ACCESS_KEY", "wrong"), "SignatureDoesNotMatch"),
        (("AWS_ACCESS_KEY_ID", ""), "set AWS_ACCESS_KEY_ID"),
    ] {
        let store = Backups::open(place("s3://vault/x", changed), &cluster(), 1, &site.state()).unwrap();
        let error = store.ensure_writable().await.unwrap_err();
        assert!(error.contains(cause) && !error.contains("X-Amz") && !error.contains(S3::SECRET), "{error}");
    }
    for address in ["https://me:hunter2@store/x", "s3://me:hunter2@store/x", "s3://"] {
        let error = Location::parse_with(Path::new(address), |_| None).unwrap_err().to_string();
        assert!(error.contains("s3://") && !error.contains("hunter2"), "{error}");
    }
}
