use std::{fs, os::unix::fs::symlink};

use futures::future::join_all;
use refit_engine::world::Store;

use crate::site::*;

async fn backups(site: &Site, count: i64) -> Vec<String> {
    join_all((0..count).map(async |second| back_up(&site.open(1), second).await)).await
}

#[tokio::test]
async fn the_newest_and_the_pinned_stay() {
    let site = Site::new();
    let names = backups(&site, 5).await;
    save(&site.open(2), &record(0, &[&names[1]])).await;
    site.open(2).prune().await.unwrap();
    assert_eq!(site.folders(), [1, 3, 4].map(|n| names[n].as_str()));
    site.open(0).prune().await.unwrap();
    assert_eq!(site.folders(), [1, 4].map(|n| names[n].as_str()));
}

#[tokio::test]
async fn a_clock_set_back_does_not_cost_the_backup_just_taken() {
    let site = Site::new();
    back_up(&site.open(1), 100).await;
    let store = site.open(1);
    let latest = back_up(&store, 0).await;
    store.prune().await.unwrap();
    assert!(store.has(&latest).await);
}

#[tokio::test]
async fn only_this_clusters_complete_backups_are_removed() {
    let site = Site::new();
    let (store, names) = (site.open(1), backups(&site, 4).await);
    fs::rename(store.path_of(&names[0]), store.path_of("kept-by-hand")).unwrap();
    fs::write(store.path_of(&names[1]).join("etcd.db"), "cut").unwrap();
    fs::rename(store.path_of(&names[2]), site.0.path().join("elsewhere")).unwrap();
    symlink(site.0.path().join("elsewhere"), store.path_of(&names[2])).unwrap();
    fs::create_dir(store.path_of("notes")).unwrap();
    let other = site.open_as(&other_cluster(), 1);
    let foreign = back_up(&other, -1).await;
    fs::rename(other.path_of(&foreign), store.path_of(&foreign)).unwrap();

    let before = site.folders();
    store.prune().await.unwrap();
    assert_eq!(site.folders(), before);
    assert!(!store.has(&names[1]).await);
}

#[tokio::test]
async fn an_unreadable_record_stops_all_pruning() {
    let site = Site::new();
    let (store, names) = (site.open(1), backups(&site, 2).await);
    fs::write(store.path_of("record.json"), r#"{"format": 2}"#).unwrap();
    let error = store.prune().await.unwrap_err();
    assert!(error.starts_with("no backup was removed") && error.contains("use a newer refit"), "{error}");
    assert_eq!(site.folders(), names);
}

#[tokio::test]
async fn the_last_way_back_from_a_restore_and_from_a_new_etcd_stays() {
    let site = Site::new();
    let store = site.open(1);
    for (second, label) in
        (0..).zip(["before-etcd-v3.4.16", "before-etcd-v3.5.16", "before-restore", "manual", "manual"])
    {
        let info = refit_model::backup::BackupInfo { label: label.to_owned(), ..crate::site::info(second) };
        store.keep(info, crate::site::stream_of(&crate::site::SNAPSHOT), Vec::new()).await.unwrap();
    }
    store.prune().await.unwrap();
    let labels: Vec<_> = site.folders().iter().map(|name| name.split_once('-').unwrap().1.to_owned()).collect();
    assert_eq!(labels, ["before-etcd-v3.5.16", "before-restore", "manual"]);
}
