//! Running a new program on a host from a temporary folder, of which nothing stays.

use futures::future::join;
use refit_model::{
    host::HostError,
    step::{Reply, Request, Trial, TrialOutput},
};
use tokio::io::empty;

use super::{
    Ssh,
    link::{Link, promptly},
    require_absolute,
    script::Script,
    stage::{MAX_REPLY_MIB, exchange, send, unexpected},
};

const RECEIVE: &str = r#"REFIT_STATE_DIR=$1 "$1/bin/refit" host receive "$2""#;
/// A program that outlives its caller may write to the folder after it was removed, so this removes it once more.
const SERVE: &str = r#"trap 'rm -rf "$1"' EXIT; REFIT_STATE_DIR=$1 "$1/bin/refit" host serve"#;

impl Ssh {
    /// Long. The host itself removes the folder if this is dropped, or if refit or its connection ends.
    pub async fn try_program(&self, host: &str, trial: &Trial) -> Result<TrialOutput, HostError> {
        let link = self.link(host)?;
        let _turn = link.trial.lock().await;
        let folder = promptly(self.make_trial_folder(&link)).await?;
        let remove = Script::new(include_str!("scripts/remove-later.sh"), [&folder])?;

        let (in_use, until_unused) = tokio::io::duplex(1);
        let work = async {
            let outcome = self.try_in(&link, &folder, trial).await;
            drop(in_use);
            outcome
        };
        let (outcome, mut removal) = join(work, link.run(&remove, until_unused, MAX_REPLY_MIB)).await;
        if removal.is_err() {
            // A new connection may do what a broken one could not.
            removal = promptly(link.run(&remove, empty(), MAX_REPLY_MIB)).await;
        }
        let output = outcome?;
        removal.map_err(|error| HostError::Failed(format!("cannot remove {folder}: {error}; remove it by hand")))?;
        Ok(output)
    }

    async fn make_trial_folder(&self, link: &Link) -> Result<String, HostError> {
        let make = Script::new(include_str!("scripts/trial-folder.sh"), [&self.state_dir])?;
        let folder = String::from_utf8_lossy(&link.run(&make, empty(), MAX_REPLY_MIB).await?).into_owned();
        require_absolute(&folder).map(|()| folder)
    }

    async fn try_in(&self, link: &Link, folder: &str, trial: &Trial) -> Result<TrialOutput, HostError> {
        self.install_node_binary_in(link, folder).await?;
        if let Some(digest) = trial.program.blob() {
            send(link, &Script::new(RECEIVE, [folder, &digest.to_string()])?, &self.blob_path(digest)?).await?;
        }
        match exchange(link, &Script::new(SERVE, [folder])?, &Request::Try(trial.clone())).await? {
            Reply::Tried(output) => Ok(output),
            other => Err(unexpected(other)),
        }
    }
}
