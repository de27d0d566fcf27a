//! The operator's store. It has no disk that lasts, so backups and the record go to the control plane's hosts.

use anyhow::anyhow;
use futures::future::join_all;
use refit_engine::world::{SnapshotStream, Store};
use refit_model::backup::{Backup, BackupInfo, Record};
use refit_store::Import;

use crate::live::Live;

/// Beside the pinned ones. etcd may share the disk.
const KEPT_ON_A_HOST: usize = 3;

pub struct OnHosts<'a> {
    pub live: &'a Live,
    /// Whether `live.store` is one that a person has chosen. Otherwise a backup only passes through it.
    pub has_store: bool,
}

impl OnHosts<'_> {
    async fn hosts(&self) -> Result<Vec<String>, String> {
        let snapshot = self.live.cluster.observe_nodes().await.map_err(|error| error.to_string())?;
        self.live.introduce(&snapshot);
        Ok(snapshot.control_plane().map(|node| node.name.clone()).collect())
    }

    async fn send(&self, name: &str) -> Result<(), String> {
        let (hosts, backup) = (self.hosts().await?, self.live.store.export(name).await?);
        let sent = hosts.iter().map(async |host| {
            let sent = self.live.ssh.put_backup(host, name, &backup.folder, &backup.files).await;
            sent.map_err(|error| format!("it cannot be kept on {host}: {error}"))
        });
        let outcome = join_all(sent).await.into_iter().collect::<Result<(), _>>();
        if outcome.is_err() {
            // It is tried again, and copies must not pile up beside etcd.
            join_all(hosts.iter().map(|host| self.live.ssh.remove_backup(host, name))).await;
        }
        outcome
    }
}

impl Store for OnHosts<'_> {
    async fn keep(
        &self,
        info: BackupInfo,
        snapshot: SnapshotStream,
        files: Vec<(String, Vec<u8>)>,
    ) -> Result<Backup, String> {
        let backup = self.live.store.keep(info, snapshot, files).await?;
        let sent = self.send(&backup.name).await;
        if !self.has_store || sent.is_err() {
            let _ = self.live.store.discard(&backup.name).await;
        }
        sent.map(|()| backup)
    }

    async fn has(&self, name: &str) -> bool {
        holder_of(self.live, &self.hosts().await.unwrap_or_default(), name).await.is_some()
    }

    async fn prune(&self) -> Result<(), String> {
        let pinned = self.load_record().await?.map(|record| record.pinned).unwrap_or_default();
        for host in self.hosts().await? {
            let mut names = self.live.ssh.list_backups(&host).await.map_err(|error| format!("{host} {error}"))?;
            // They start with their time. One that a person has renamed stays.
            names.retain(|name| name.starts_with(|c: char| c.is_ascii_digit()) && !pinned.contains(name));
            names.sort();
            for name in names.iter().rev().skip(KEPT_ON_A_HOST) {
                self.live.ssh.remove_backup(&host, name).await.map_err(|error| format!("{host} {error}"))?;
            }
        }
        self.live.store.prune().await
    }

    async fn load_record(&self) -> Result<Option<Record>, String> {
        let own = self.live.store.load_record().await?;
        Ok(own.into_iter().chain(record_on(self.live, &self.hosts().await?).await?).max_by_key(progress))
    }

    /// The comparison and the writes are not one step. The Lease and the ledger's epoch keep a second writer away.
    async fn save_record(&self, record: &Record, expected: Option<&Record>) -> Result<bool, String> {
        if self.load_record().await?.as_ref() != expected {
            return Ok(false);
        }
        let text = serde_json::to_vec_pretty(record).map_err(|error| error.to_string())?;
        let hosts = self.hosts().await?;
        let answers = join_all(hosts.iter().map(|host| self.live.ssh.put_record(host, &text))).await;
        any_of(&hosts, answers)?;
        let store = &self.live.store;
        store.save_record(record, store.load_record().await?.as_ref()).await
    }
}

/// The latest that any of these hosts has.
async fn record_on(live: &Live, hosts: &[String]) -> Result<Option<Record>, String> {
    let texts = any_of(hosts, join_all(hosts.iter().map(|host| live.ssh.get_record(host))).await)?;
    let records = texts.iter().filter(|text| !text.is_empty()).map(|text| serde_json::from_slice::<Record>(text));
    let records: Vec<_> = records.collect();
    if let Some(Err(error)) = records.first().filter(|_| records.iter().all(Result::is_err)) {
        return Err(format!(
            "the record.json in {} on the control plane cannot be read: {error}",
            live.ssh.backups_folder()
        ));
    }
    // A host may have been in another cluster before.
    let fingerprint = live.cluster.identity().fingerprint;
    Ok(records.into_iter().flatten().filter(|record| record.cluster.fingerprint == fingerprint).max_by_key(progress))
}

/// Orders the copies of records, of which a host may have missed the last.
fn progress(record: &Record) -> impl Ord + use<> {
    (record.goal.id.clone(), record.completed, record.pinned.len())
}

/// For the command line: copies the operator's record to `live.store`, unless that has a later one.
pub async fn take_over(live: &Live) -> anyhow::Result<()> {
    let unread = |error| {
        anyhow!("the control plane's hosts cannot be asked for the operator's record: {error}; give an --inventory")
    };
    let (theirs, own) = (record_on(live, &control_plane(live).await?).await.map_err(unread)?, live.recall().await?);
    if let Some(theirs) = theirs.filter(|theirs| own.as_ref().is_none_or(|own| progress(own) < progress(theirs))) {
        live.store.save_record(&theirs, own.as_ref()).await.map_err(anyhow::Error::msg)?;
    }
    Ok(())
}

/// With the API down, those that the record or the inventory knows.
async fn control_plane(live: &Live) -> anyhow::Result<Vec<String>> {
    match (OnHosts { live, has_store: true }).hosts().await {
        Ok(hosts) => Ok(hosts),
        Err(_) => Ok(live.known_control_plane().await?.into_keys().collect()),
    }
}

/// Copies a backup from a host to `live.store`, unless it is there or no host has it.
pub async fn fetch(live: &Live, name: &str) -> anyhow::Result<()> {
    if live.store.has(name).await {
        return Ok(());
    }
    let hosts = control_plane(live).await?;
    let Some(host) = holder_of(live, &hosts, name).await else { return Ok(()) };
    crate::view::note(&format!("Fetching the backup {name} from {host}"));
    let import = live.store.import().map_err(anyhow::Error::msg)?;
    let get = async |file: &str| {
        anyhow::Ok(live.ssh.get_backup_file(host, &format!("{name}/{file}"), import.create(file)?.into()).await?)
    };
    get(Import::MANIFEST).await?;
    for file in import.other_files()? {
        get(&file).await?;
    }
    Ok(import.finish()?)
}

async fn holder_of<'a>(live: &Live, hosts: &'a [String], backup: &str) -> Option<&'a String> {
    let listings = join_all(hosts.iter().map(|host| live.ssh.list_backups(host))).await;
    hosts
        .iter()
        .zip(listings)
        .find(|(_, names)| names.iter().flatten().any(|name| name == backup))
        .map(|(host, _)| host)
}

fn any_of<T, E: std::fmt::Display>(hosts: &[String], answers: Vec<Result<T, E>>) -> Result<Vec<T>, String> {
    match (hosts.first(), answers.first()) {
        (Some(host), Some(Err(error))) if answers.iter().all(Result::is_err) => Err(format!("{host} {error}")),
        (None, _) => Err("no host is known as the control plane's".to_owned()),
        _ => Ok(answers.into_iter().flatten().collect()),
    }
}
