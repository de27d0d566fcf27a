//! One cluster's backups and record. Work on them runs on blocking threads, since the engine shares this one.

use std::{
    collections::BTreeSet,
    iter,
    path::{Path, PathBuf},
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
};

use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use refit_engine::{
    Incoming,
    world::{SnapshotStream, Store},
};
use refit_model::{
    backup::{Backup, BackupInfo, ClusterIdentity, DatastoreKind, Record},
    holdings::Holdings,
};
use tokio::sync::mpsc;

use crate::{
    Location, Manifest, Recipients, StoreError,
    layout::{self, RECORD},
    partial::{self, Partial, Sealed},
    prune, record,
    transfer::{self, Export, Import},
    verify,
};

/// etcd sends 32 KiB at a time, so this holds 4 MiB.
const CHUNKS_IN_FLIGHT: usize = 128;

#[derive(Debug)]
pub struct Backups {
    place: Arc<Place>,
    keep: usize,
    recipients: Recipients,
    /// The backup just taken, which pruning spares even if a clock that was set back makes it look the oldest.
    latest: Mutex<Option<String>>,
    /// Held through a save, also one whose caller has gone, so that an older record never lands on a newer one.
    saving: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Debug)]
struct Place {
    cluster: ClusterIdentity,
    destination: Location,
    cluster_folder: Location,
    state_dir: PathBuf,
}

impl Backups {
    /// Creates nothing. The destination may be a mount point: it is never renamed, removed or given another mode.
    pub fn open(
        destination: Location,
        cluster: &ClusterIdentity,
        keep: usize,
        state_dir: &Path,
    ) -> Result<Self, StoreError> {
        let cluster_folder = layout::cluster_folder(&destination, cluster)?;
        let place =
            Arc::new(Place { cluster: cluster.clone(), destination, cluster_folder, state_dir: state_dir.to_owned() });
        Ok(Self { place, keep, recipients: Recipients::default(), latest: Mutex::default(), saving: Arc::default() })
    }

    /// The same store, with new backups encrypted to `recipients` unless it has some of its own.
    pub fn or_encrypting_to(&self, recipients: Recipients) -> Self {
        let recipients = if self.is_encrypting() { self.recipients.clone() } else { recipients };
        Self {
            place: self.place.clone(),
            keep: self.keep,
            recipients,
            latest: Mutex::default(),
            saving: self.saving.clone(),
        }
    }

    fn is_encrypting(&self) -> bool {
        !self.recipients.keys().is_empty()
    }

    /// Writes a little and removes it, so that a bad destination shows before anything depends on it.
    pub async fn ensure_writable(&self) -> Result<(), String> {
        self.blocking(|place| match &place.cluster_folder {
            Location::Disk(folder) => {
                Partial::create(folder.clone())?.write_snapshot(DatastoreKind::Etcd, iter::empty())
            }
            Location::Bucket(bucket, key) => {
                let trial = format!("{key}/.trial");
                bucket.put(&trial, Bytes::new(), None)?;
                // A store that lets nothing be deleted can still keep backups.
                let _ = bucket.delete(&trial);
                Ok(())
            }
        })
        .await
    }

    /// Does all that keeping it would, but for making it visible or sending it. Folders that it had to create go again.
    pub async fn try_keeping(&self, backup: Incoming) -> Result<(), String> {
        let folder = self.place.last_folder();
        let missing: Vec<PathBuf> = folder.ancestors().take_while(|it| !it.exists()).map(Path::to_owned).collect();
        let sealed = self.prepare(backup).await;
        let discarded = self.blocking(move |_| {
            let outcome = sealed.map(drop);
            partial::remove_unused(&missing);
            Ok(outcome)
        });
        discarded.await??;
        if matches!(self.place.cluster_folder, Location::Bucket(..)) { self.ensure_writable().await } else { Ok(()) }
    }

    /// What it holds. Nothing of it stays.
    pub async fn look_into(&self, backup: Incoming) -> Result<Holdings, String> {
        let Sealed { partial, manifest } = self.seal(backup, layout::scratch(&self.place.state_dir)).await?;
        let file = manifest.snapshot_file().ok_or("it has no snapshot")?;
        let datastore = manifest.backup.info.datastore;
        self.blocking(move |_| verify::read_holdings(&partial.path().join(file), datastore)).await
    }

    /// Nothing reaches the destination of an encrypted backup in the clear.
    async fn prepare(&self, backup: Incoming) -> Result<Sealed, String> {
        if !self.is_encrypting() {
            return self.seal(backup, self.place.last_folder()).await;
        }
        let (plain, recipients) =
            (self.seal(backup, layout::scratch(&self.place.state_dir)).await?, self.recipients.clone());
        self.blocking(move |place| plain.encrypt(&recipients, place.last_folder())).await
    }

    /// In stages of its own, so that a future that is dropped before the end leaves nothing.
    async fn seal(&self, (info, snapshot, files): Incoming, folder: PathBuf) -> Result<Sealed, String> {
        let (sender, mut receiver) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let datastore = info.datastore;
        let writing = self.blocking(move |_| {
            let partial = Partial::create(folder)?;
            partial.write_snapshot(datastore, iter::from_fn(|| receiver.blocking_recv()))?;
            Ok(partial)
        });
        forward(snapshot, sender).await;
        let partial = writing.await?;
        self.blocking(move |place| partial.seal(place.cluster.clone(), info, &files)).await
    }

    /// For copying it elsewhere.
    pub async fn export(&self, name: &str) -> Result<Export, String> {
        let name = name.to_owned();
        let exported = self.blocking(move |place| {
            let (found, backup) =
                (Manifest::find(&place.cluster_folder, &place.cluster, &name), place.cluster_folder.join(&name));
            found.map(|manifest| transfer::export(&backup, &manifest, layout::scratch(&place.state_dir))).transpose()
        });
        exported.await?.ok_or_else(|| "the backup is gone".to_owned())
    }

    /// For a backup that comes from elsewhere.
    pub fn import(&self) -> Result<Import, String> {
        let Location::Disk(folder) = &self.place.cluster_folder else {
            return Err("a backup can be fetched only to a folder; give one as --backup-to".to_owned());
        };
        let partial = Partial::create(folder.clone()).map_err(|error| error.to_string())?;
        Ok(Import { partial, cluster: self.place.cluster.clone() })
    }

    pub async fn discard(&self, name: &str) -> Result<(), String> {
        let name = name.to_owned();
        self.blocking(move |place| place.cluster_folder.discard(&name)).await
    }

    /// Where the backup of that name is, or would be.
    pub fn location_of(&self, name: &str) -> Location {
        self.place.cluster_folder.join(name)
    }

    /// The same, for people.
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.location_of(name).shown()
    }

    /// Starts `work` at once. It runs to its end even if the future is dropped.
    fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Place) -> Result<T, StoreError> + Send + 'static,
    ) -> impl Future<Output = Result<T, String>> {
        let place = Arc::clone(&self.place);
        tokio::task::spawn_blocking(move || work(&place).map_err(|error| error.to_string()))
            .map(|joined| joined.map_err(|error| error.to_string())?)
    }
}

impl Store for Backups {
    async fn keep(
        &self,
        info: BackupInfo,
        snapshot: SnapshotStream,
        files: Vec<(String, Vec<u8>)>,
    ) -> Result<Backup, String> {
        let sealed = self.prepare((info, snapshot, files)).await?;
        let published = self.blocking(move |place| match &place.cluster_folder {
            Location::Disk(_) => sealed.publish(),
            folder @ Location::Bucket(bucket, key) => sealed.upload(bucket, folder, key),
        });
        let backup = published.await?;
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(backup.name.clone());
        Ok(backup)
    }

    async fn has(&self, name: &str) -> bool {
        let name = name.to_owned();
        let found = self.blocking(move |place| Ok(Manifest::find(&place.cluster_folder, &place.cluster, &name)));
        matches!(found.await, Ok(Some(_)))
    }

    async fn prune(&self) -> Result<(), String> {
        let (keep, latest) = (self.keep, self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone());
        let surplus = self.blocking(move |place| prune::surplus(&place.cluster_folder, &place.cluster, keep)).await?;
        // After the listing, or a refit that sleeps in between would not know the pins of its successor's backups.
        let pins = self.blocking(|place| Ok(place.records()?.flat_map(|record| record.pinned).collect())).await;
        let mut spared: BTreeSet<String> =
            pins.map_err(|error| format!("no backup was removed, since the pinned ones are unknown: {error}"))?;
        spared.extend(latest);
        let mut doomed = surplus.into_iter().filter(move |name| !spared.contains(name));
        self.blocking(move |place| doomed.try_for_each(|name| place.cluster_folder.discard(&name))).await
    }

    async fn load_record(&self) -> Result<Option<Record>, String> {
        self.blocking(|place| match (place.record(), record::remembered(&place.state_dir, &place.cluster)) {
            // The bucket may be served from the very cluster that is down.
            (Err(StoreError::Bucket { .. }), Ok(Some((copy, _)))) => Ok(Some(copy)),
            (record, _) => record,
        })
        .await
    }

    async fn save_record(&self, record: &Record, expected: Option<&Record>) -> Result<bool, String> {
        let (record, expected, turn) = (record.clone(), expected.cloned(), Arc::clone(&self.saving).lock_owned().await);
        self.blocking(move |place| {
            let _turn = turn;
            let saved = place.cluster_folder.swap_json(RECORD, &record, || Ok(place.record()? == expected))?;
            if saved {
                record::remember(&place.state_dir, &place.cluster, record, place.destination.shown())?;
            }
            Ok(saved)
        })
        .await
    }
}

impl Place {
    /// Where a backup is last on this machine.
    fn last_folder(&self) -> PathBuf {
        match &self.cluster_folder {
            Location::Disk(folder) => folder.clone(),
            Location::Bucket(..) => layout::scratch(&self.state_dir),
        }
    }

    /// The two differ after a change of destination, or an upgrade from another machine. Goal ids sort by time.
    fn record(&self) -> Result<Option<Record>, StoreError> {
        Ok(self.records()?.max_by(|a, b| a.goal.id.cmp(&b.goal.id)))
    }

    /// The state folder's copy, then the one beside the backups, which is written first and so wins a tie.
    fn records(&self) -> Result<impl Iterator<Item = Record> + use<>, StoreError> {
        let copy = record::remembered(&self.state_dir, &self.cluster)?.map(|(record, _)| record);
        Ok(copy.into_iter().chain(record::load(&self.cluster_folder, &self.cluster)?))
    }
}

/// Until the snapshot ends or the writer gives up.
async fn forward(snapshot: SnapshotStream, writer: mpsc::Sender<Result<Bytes, String>>) {
    let mut chunks = pin!(snapshot.take_until(writer.closed()));
    while let Some(chunk) = chunks.next().await {
        if writer.send(chunk).await.is_err() {
            break;
        }
    }
}
