//! `--before-node` and `--after-node`: a person's own commands, run on this machine.

use std::{
    ffi::OsString,
    io::{self, Read, Seek, SeekFrom},
    process::{ExitStatus, Stdio},
};

use futures::FutureExt;
use refit_engine::{Hook, Hooks};
use refit_model::ledger::Phase;
use refit_plan::HookCall;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use crate::{
    cli::{ClusterArgs, HookArgs, PolicyArgs},
    queries, view,
};

/// How much of the end of its output explains a failure.
const QUOTED_BYTES: u64 = 600;

pub fn of(args: &HookArgs, policy: &PolicyArgs, cluster: &ClusterArgs) -> anyhow::Result<Hooks> {
    let kubeconfig = cluster.kubeconfig.clone().map(|path| ("KUBECONFIG", path.into_os_string()));
    let context = cluster.context.last().map(|name| ("REFIT_CONTEXT", name.into()));
    let environment: Vec<(&str, OsString)> = kubeconfig.into_iter().chain(context).collect();
    let hook = |script: &String| -> Hook {
        let (script, environment) = (script.clone(), environment.clone());
        Box::new(move |call| {
            let mut command = shell(&script, &call);
            command.envs(environment.clone());
            let ended = run(command).map(move |ran| match ran {
                Ok((status, _)) if status.success() => Ok(()),
                Ok((status, said)) => {
                    // The failure goes into the ledger, and a hook's output may hold credentials.
                    view::warning(&format!("the hook for {} said: {said}", call.host));
                    Err(status.to_string())
                }
                Err(error) => Err(format!("it cannot be run: {error}")),
            });
            ended.boxed_local()
        })
    };
    let gate = queries::sentinel(policy)?;
    Ok(Hooks { before: args.before_node.as_ref().map(hook), after: args.after_node.as_ref().map(hook), gate })
}

/// Names from the cluster travel in the environment, and never become part of the script.
fn shell(script: &str, HookCall { host, slot }: &HookCall) -> Command {
    let mut command = Command::new("sh");
    command.env_remove(crate::cli::CONSOLE_FLAGS);
    command.arg("-c").arg(script).env("REFIT_NODE", host).env("REFIT_ROLLOUT", &slot.rollout);
    match slot.phase {
        Phase::Returning => command.env("REFIT_OUTCOME", "upgraded"),
        Phase::PuttingBack => command.env("REFIT_OUTCOME", "put-back"),
        _ => command.env_remove("REFIT_OUTCOME"),
    };
    command
}

/// Also returns the end of its output.
async fn run(mut command: Command) -> io::Result<(ExitStatus, String)> {
    // A pipe would stay open for as long as anything lives that the hook has started.
    let mut output = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).process_group(0);
    let status = Group(command.spawn()?).0.wait().await?;

    let (end, mut tail) = (output.metadata()?.len(), Vec::new());
    output.seek(SeekFrom::Start(end.saturating_sub(QUOTED_BYTES)))?;
    output.take(QUOTED_BYTES).read_to_end(&mut tail)?;
    Ok((status, String::from_utf8_lossy(&tail).trim().to_owned()))
}

/// Ends all of a hook that is dropped while it runs.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

#[cfg(test)]
mod tests {
    use refit_model::ledger::Slot;

    use super::*;

    #[tokio::test]
    async fn a_failing_hook_is_quoted_and_a_nodes_name_stays_text() {
        let slot = Slot::new("workers", Phase::PuttingBack, jiff::Timestamp::UNIX_EPOCH);
        let call = HookCall { host: "$(exit 7)".to_owned(), slot };
        let (status, said) = run(shell(r#"echo "$REFIT_NODE $REFIT_OUTCOME" >&2; exit 3"#, &call)).await.unwrap();
        assert_eq!((status.code(), said.as_str()), (Some(3), "$(exit 7) put-back"));
    }
}
