use std::fs;

use refit_engine::world::Store;
use refit_model::backup::Record;
use refit_store::{Folder, RunLock, remembered};

use crate::site::*;

#[tokio::test]
async fn a_saved_record_is_found_from_either_place_alone() {
    let (site, other_machine) = (Site::new(), Site::new());
    let saved = Record { completed: true, ..record(0, &["pinned"]) };
    site.open(1).save_record(&record(0, &[])).await.unwrap();
    site.open(1).save_record(&saved).await.unwrap();
    assert_eq!(names_in(&site.open(1).path_of("")), ["record.json"]);

    let shared = Folder::open(&site.destination(), &cluster(), 1, &other_machine.state()).unwrap();
    assert_eq!(shared.load_record().await.unwrap().as_ref(), Some(&saved));
    fs::remove_dir_all(site.destination()).unwrap();
    assert_eq!(site.open(1).load_record().await.unwrap().as_ref(), Some(&saved));
    assert_eq!(remembered(&site.state(), &cluster()).unwrap(), Some((saved, site.destination())));
    assert_eq!(remembered(&site.state(), &other_cluster()).unwrap(), None);
}

#[tokio::test]
async fn of_two_records_the_later_upgrade_wins() {
    let (site, other) = (Site::new(), Site::new());
    site.open(1).save_record(&record(0, &[])).await.unwrap();
    for (second, destination, state) in [(1, other.destination(), site.state()), (2, site.destination(), other.state())]
    {
        Folder::open(&destination, &cluster(), 1, &state).unwrap().save_record(&record(second, &[])).await.unwrap();
        assert_eq!(site.open(1).load_record().await, Ok(Some(record(second, &[]))));
    }
}

#[tokio::test]
async fn another_clusters_record_is_refused() {
    let site = Site::new();
    site.open(1).save_record(&Record { cluster: other_cluster(), ..record(0, &[]) }).await.unwrap();
    assert!(site.open(1).load_record().await.unwrap_err().contains("another cluster"));
}

#[test]
fn one_run_holds_a_cluster_and_the_next_has_the_same_id() {
    let site = Site::new();
    let acquire = |site: &Site, cluster| RunLock::acquire(&site.state(), &cluster).unwrap();
    let first = acquire(&site, cluster()).unwrap();
    let id = first.id().to_owned();
    assert!(acquire(&site, cluster()).is_none());
    assert_eq!(acquire(&site, other_cluster()).unwrap().id(), id);
    assert_ne!(acquire(&Site::new(), cluster()).unwrap().id(), id);
    drop(first);
    assert_eq!(acquire(&site, cluster()).unwrap().id(), id);
}
