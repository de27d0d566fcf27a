use std::{fs, path::Path};

use refit_lab::AgeKey;
use refit_store::{Identities, Location, Opened, Recipients, StoreError};

use crate::site::{SNAPSHOT, Site, back_up, names_in};

fn key(site: &Site, name: &str, flags: &[&str]) -> AgeKey {
    AgeKey::generate(site.0.path().join(name), flags).unwrap()
}

fn open(site: &Site, path: &Path, keys: &[&AgeKey]) -> Result<Opened, StoreError> {
    let identities = Identities::read(&Vec::from_iter(keys.iter().map(|key| &key.identity)))?;
    refit_store::open(&Location::Disk(path.to_owned()), &identities, &site.state())
}

async fn encrypted_backup(site: &Site, keys: &[&AgeKey]) -> std::path::PathBuf {
    let recipients = Recipients::read(&Vec::from_iter(keys.iter().map(|key| key.recipient.clone()))).unwrap();
    let store = site.open(1).or_encrypting_to(recipients);
    store.path_of(&back_up(&store, 0).await)
}

#[tokio::test]
async fn the_real_age_opens_a_backup_with_any_of_its_keys_and_nothing_stays_in_the_clear() {
    for flags in [&[][..], &["-pq"]] {
        let site = Site::new();
        let keys = [key(&site, "a", flags), key(&site, "b", flags)];
        let backup = encrypted_backup(&site, &[&keys[0], &keys[1]]).await;
        assert_eq!(names_in(&backup), ["backup.json", "etcd.db.age", "hosts"]);
        assert_eq!(names_in(&backup.join("hosts")), ["cp-1.tar.age"]);
        for key in &keys {
            key.decrypt(&backup.join("etcd.db.age"), &site.0.path().join("plain")).unwrap();
            assert!(fs::read(site.0.path().join("plain")).unwrap() == *SNAPSHOT);
            let opened = open(&site, &backup, &[key]).unwrap();
            assert!(fs::read(&opened.snapshot.as_ref().unwrap().0).unwrap() == *SNAPSHOT);
        }
        assert_eq!(names_in(&site.state().join("scratch")), [".writers.lock"]);
    }
}

#[tokio::test]
async fn without_its_key_a_backup_is_still_held_to_its_digests() {
    let site = Site::new();
    let (own, other) = (key(&site, "own", &[]), key(&site, "other", &[]));
    let backup = encrypted_backup(&site, &[&own]).await;
    let sealed = open(&site, &backup, &[]).unwrap();
    assert!(sealed.verified.digests_only && sealed.snapshot.is_none());
    assert!(matches!(open(&site, &backup, &[&other]), Err(StoreError::OtherKey(_))));

    let mut content = fs::read(backup.join("etcd.db.age")).unwrap();
    content[5000] ^= 1;
    fs::write(backup.join("etcd.db.age"), content).unwrap();
    assert!(open(&site, &backup, &[]).is_err_and(|error| error.is_damage()));
}

#[test]
fn a_snapshot_that_the_real_age_has_encrypted_opens_unless_it_is_cut_or_changed() {
    let site = Site::new();
    let (key, [plain, encrypted]) = (key(&site, "key", &[]), ["plain", "sealed"].map(|name| site.0.path().join(name)));
    fs::write(&plain, &*SNAPSHOT).unwrap();
    key.encrypt(&plain, &encrypted).unwrap();
    assert_eq!(
        open(&site, &encrypted, &[&key]).unwrap().holdings().unwrap().keys.into_keys().collect::<Vec<_>>(),
        ["key"]
    );
    assert!(matches!(open(&site, &encrypted, &[]), Err(StoreError::Encrypted(_))));

    let whole = fs::read(&encrypted).unwrap();
    let flipped = [&whole[..900], &[!whole[900]], &whole[901..]].concat();
    for content in [&whole[..whole.len() - 1], &whole[..50], &flipped] {
        fs::write(&encrypted, content).unwrap();
        let error = open(&site, &encrypted, &[&key]).err().unwrap();
        assert!(error.is_damage(), "{error}");
    }
}

#[test]
fn files_of_keys_are_read_however_they_were_saved_and_never_quoted() {
    let site = Site::new();
    let (key, file) = (key(&site, "key", &[]), site.0.path().join("recipients"));
    let recipients = |given: &str| Recipients::read(&[given.to_owned()]);
    fs::write(&file, format!("\u{feff}# ops\r\n\r\n  {} \r\n", key.recipient.to_uppercase())).unwrap();
    assert_eq!(recipients(file.to_str().unwrap()).unwrap().keys(), std::slice::from_ref(&key.recipient));

    let private = fs::read_to_string(&key.identity).unwrap().lines().last().unwrap().to_owned();
    fs::write(&file, format!("\u{feff}{}\r\n", private.to_lowercase())).unwrap();
    Identities::read(&[&file]).unwrap();
    assert!(Identities::read(&[&private]).is_err_and(|error| !error.to_string().contains(&private)));
    for mistake in [key.identity.to_str().unwrap(), &private, &format!("# created\n{private}"), "age1nonsense"] {
        let error = recipients(mistake).unwrap_err().to_string();
        assert!(error.contains("recipient") && !error.to_uppercase().contains(&private[20..]), "{error}");
    }
}
