use std::fs;

use refit_engine::world::Store;
use refit_model::backup::Record;
use refit_store::{Backups, Location, RunLock, remembered};

use crate::site::*;

#[tokio::test]
async fn a_saved_record_is_found_from_either_place_alone() {
    let (site, other_machine) = (Site::new(), Site::new());
    let saved = Record { completed: true, ..record(0, &["pinned"]) };
    save(&site.open(1), &record(0, &[])).await;
    save(&site.open(1), &saved).await;
    assert_eq!(names_in(&site.open(1).path_of("")), ["record.json"]);

    let shared =
        Backups::open(Location::parse(&site.destination()).unwrap(), &cluster(), 1, &other_machine.state()).unwrap();
    assert_eq!(shared.load_record().await.unwrap().as_ref(), Some(&saved));
    fs::remove_dir_all(site.destination()).unwrap();
    assert_eq!(site.open(1).load_record().await.unwrap().as_ref(), Some(&saved));
    assert_eq!(remembered(&site.state(), &cluster()).unwrap(), Some((saved, site.destination())));
    assert_eq!(remembered(&site.state(), &other_cluster()).unwrap(), None);
}

#[tokio::test]
async fn of_two_records_the_later_upgrade_wins() {
    let (site, other) = (Site::new(), Site::new());
    save(&site.open(1), &record(0, &[])).await;
    for (second, destination, state) in [(1, other.destination(), site.state()), (2, site.destination(), other.state())]
    {
        save(
            &Backups::open(Location::parse(&destination).unwrap(), &cluster(), 1, &state).unwrap(),
            &record(second, &[]),
        )
        .await;
        assert_eq!(site.open(1).load_record().await, Ok(Some(record(second, &[]))));
    }
}

#[tokio::test]
async fn a_record_that_has_changed_since_it_was_read_is_not_replaced() {
    let (site, other_machine) = (Site::new(), Site::new());
    let (first, second) = (record(0, &[]), record(0, &["pinned"]));
    save(&site.open(1), &first).await;
    save(
        &Backups::open(Location::parse(&site.destination()).unwrap(), &cluster(), 1, &other_machine.state()).unwrap(),
        &second,
    )
    .await;
    for read in [None, Some(&first)] {
        assert_eq!(site.open(1).save_record(&record(0, &["late"]), read).await, Ok(false));
    }
    assert_eq!(site.open(1).load_record().await, Ok(Some(second)));
}

#[tokio::test]
async fn another_clusters_record_is_refused() {
    let site = Site::new();
    save(&site.open(1), &Record { cluster: other_cluster(), ..record(0, &[]) }).await;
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
