//! Trying programs and steps out on a host.

use std::collections::BTreeSet;

use refit_model::{
    Digest,
    host::HostError,
    rehearsal::{Rehearsal, Rehearsed},
    request::{Reply, Request, Trial, TrialOutput},
};

use super::{
    Ssh,
    script::Script,
    stage::{exchange, send, unexpected},
    visit::Visit,
};

const RECEIVE: &str = r#"REFIT_STATE_DIR=$1 "$1/bin/refit" host receive "$2""#;
/// A program that outlives its caller may write to the folder after it was removed, so this removes it once more.
const SERVE: &str = r#"trap 'rm -rf "$1"' EXIT; REFIT_STATE_DIR=$1 "$1/bin/refit" host serve"#;

impl Ssh {
    /// Long.
    pub async fn try_program(&self, host: &str, trial: &Trial) -> Result<TrialOutput, HostError> {
        match self.serve_once(host, trial.program.blob().into_iter().collect(), Request::Try(trial.clone())).await? {
            Reply::Tried(output) => Ok(output),
            other => Err(unexpected(other)),
        }
    }

    /// Long.
    pub async fn rehearse(&self, host: &str, rehearsal: Rehearsal) -> Result<Rehearsed, HostError> {
        match self.serve_once(host, rehearsal.programs().collect(), Request::Rehearse(rehearsal)).await? {
            Reply::Rehearsed(rehearsed) => Ok(rehearsed),
            other => Err(unexpected(other)),
        }
    }

    async fn serve_once(&self, host: &str, programs: BTreeSet<Digest>, request: Request) -> Result<Reply, HostError> {
        let visit = self.visit(host).await?;
        let Visit { link, folder, .. } = &visit;
        let work = async {
            for digest in programs {
                send(link, &Script::new(RECEIVE, [folder, &digest.to_string()])?, &self.blob_path(digest)?).await?;
            }
            exchange(link, &Script::new(SERVE, [folder])?, &request).await
        };
        let outcome = work.await;
        visit.end(outcome).await
    }
}
