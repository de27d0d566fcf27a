//! Starts refit again, with the console's flags and for the console's cluster.

use std::{env, path::PathBuf, process::Stdio};

use anyhow::{Context, Result, ensure};
use refit_cluster::Options;
use refit_model::backup::ClusterIdentity;
use tokio::process::{Child, Command};

use crate::{cli::CONSOLE_FLAGS, commands::Call};

pub struct Launcher {
    /// Taken once, since an update of refit changes what the running process is said to be.
    program: PathBuf,
    flags: String,
    /// `None` for a dump.
    cluster: Option<(Options, ClusterIdentity)>,
}

impl Launcher {
    pub fn new(call: Call<'_>, shown: Option<ClusterIdentity>) -> Result<Self> {
        let context = shown.as_ref().and_then(|_| refit_cluster::context_of(call.cluster.options()));
        Ok(Self {
            program: env::current_exe().context("cannot find refit's own binary")?,
            flags: call.settings.for_buttons(context.clone())?,
            cluster: shown.map(|shown| (Options { context, ..call.cluster.options() }, shown)),
        })
    }

    pub fn launch(&self, words: &[String], wants_json: bool) -> Result<Child> {
        if let Some((options, shown)) = &self.cluster {
            let named = refit_cluster::identify(options.clone())?;
            ensure!(
                named == *shown,
                "the kubeconfig now names another cluster than this page shows; start refit ui again"
            );
        }
        let mut command = Command::new(&self.program);
        command
            .args(words)
            .args(wants_json.then_some("--output=json"))
            .env(CONSOLE_FLAGS, &self.flags)
            .env("NO_COLOR", "1");
        // In a group of its own, so that it gets the console's Ctrl-C once, and outlasts a console that is killed.
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().with_context(|| format!("cannot start {}", self.program.display()))
    }
}
