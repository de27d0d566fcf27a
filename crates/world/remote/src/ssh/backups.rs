//! Backups and the upgrade's record on a host's own disk. Names must be plain file names.

use std::path::Path;

use futures::{StreamExt, channel::mpsc};
use refit_model::{Digest, host::HostError};
use tokio::{
    fs::File,
    io::{AsyncWriteExt, empty},
};

use super::{Ssh, link::promptly, script::Script, stage::send};

const SCRIPT: &str = concat!(include_str!("scripts/receive.sh"), include_str!("scripts/backups.sh"));
const MAX_RECORD_MIB: usize = 64;

impl Ssh {
    pub fn backups_folder(&self) -> String {
        format!("{}/backups", self.state_dir)
    }

    /// Long. `files` are relative to `folder`. The backup is seen only once each has arrived whole.
    pub async fn put_backup(
        &self,
        host: &str,
        name: &str,
        folder: &Path,
        files: &[(String, Digest, u64)],
    ) -> Result<(), HostError> {
        let (link, bytes) = (self.link(host)?, files.iter().map(|(_, _, bytes)| bytes).sum::<u64>());
        link.run(&self.on_backups(&["begin", name, &bytes.to_string()])?, empty(), 1).await?;
        for (file, digest, _) in files {
            send(&link, &self.on_backups(&["put", name, file, &digest.to_string()])?, &folder.join(file)).await?;
        }
        link.run(&self.on_backups(&["publish", name])?, empty(), 1).await.map(drop)
    }

    /// Long. `file` is relative to the folder of backups.
    pub async fn get_backup_file(&self, host: &str, file: &str, mut to: File) -> Result<(), HostError> {
        let (link, (sender, mut pieces)) = (self.link(host)?, mpsc::channel::<Vec<u8>>(1));
        let script = Script::new(r#"cat "$1/$2""#, [&self.backups_folder(), file])?;
        let save = async move {
            while let Some(piece) = pieces.next().await {
                to.write_all(&piece).await?;
            }
            to.flush().await?;
            to.sync_all().await
        };
        let (read, saved) = futures::join!(link.stream(&script, sender), save);
        saved.map_err(|error| HostError::Failed(format!("cannot save {file} on this machine: {error}"))).and(read)
    }

    pub async fn list_backups(&self, host: &str) -> Result<Vec<String>, HostError> {
        let listing = promptly(self.link(host)?.run(&self.on_backups(&["list"])?, empty(), 1)).await?;
        Ok(String::from_utf8_lossy(&listing).lines().map(str::to_owned).collect())
    }

    pub async fn remove_backup(&self, host: &str, name: &str) -> Result<(), HostError> {
        promptly(self.link(host)?.run(&self.on_backups(&["remove", name])?, empty(), 1)).await.map(drop)
    }

    pub async fn put_record(&self, host: &str, record: &[u8]) -> Result<(), HostError> {
        let script = self.on_backups(&["record", &Digest::of(record).to_string()])?;
        promptly(self.link(host)?.run(&script, record, 1)).await.map(drop)
    }

    /// Empty if there is none.
    pub async fn get_record(&self, host: &str) -> Result<Vec<u8>, HostError> {
        let (link, path) = (self.link(host)?, format!("{}/record.json", self.backups_folder()));
        link.prepare().await?;
        promptly(link.run(&Script::new(r#"[ ! -e "$1" ] || cat "$1""#, [path])?, empty(), MAX_RECORD_MIB)).await
    }

    fn on_backups(&self, words: &[&str]) -> Result<Script, HostError> {
        Script::new(SCRIPT, [&[&*self.backups_folder()], words].concat())
    }
}
