//! Commands and flags.

mod access;
mod artifacts;
mod assumptions;
mod check;
mod etcd;
mod examples;
mod graph;
mod kubeadm;
mod operator;
mod pace;
mod policy;
#[cfg(test)]
mod reference;
mod release;
mod restore;
mod settings;
mod target;
mod ui;
mod yaml_file;

use std::{ffi::OsString, path::PathBuf};

pub use access::{BackupArgs, ClusterArgs, HostArgs, Reach, Via};
pub use artifacts::ArtifactArgs;
pub use check::CheckArgs;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
pub use etcd::{DefragArgs, EtcdCommand, EtcdUpgradeArgs};
pub use graph::{GraphCommand, GraphLintArgs, GraphPathArgs, GraphServeArgs};
pub use kubeadm::KubeadmArgs;
pub use operator::{ImageArgs, InstallArgs, NamespaceArgs, OperatorArgs};
pub use policy::{PolicyArgs, WaitArgs};
use refit_diagnose::explanations;
use refit_model::{Digest, Version, finding::Waiver};
pub use release::{NewReleaseArgs, ReleaseCommand, SignatureArgs};
pub use restore::{RestoreArgs, RestoreOptions, RollbackArgs};
pub use settings::{CONSOLE_FLAGS, Settings, read};
pub use target::TargetArgs;
pub use ui::UiArgs;

/// Upgrades self-managed Kubernetes clusters
#[derive(Parser)]
#[command(name = "refit", version, max_term_width = 110, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result in this form; html is for `check`, `why` and `status`, markdown and junit for `check`
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Output>,
    /// A YAML file of options, by the flags' long names; flags outrank it
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

/// The whole command line, under the name that it was called by.
pub fn command() -> clap::Command {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let is_plugin = program.file_name().is_some_and(|name| name == "kubectl-refit");
    examples::add_to(Cli::command(), "").bin_name(if is_plugin { "kubectl refit" } else { "refit" })
}

const EXIT_CODES: &str = "Exit codes: 0 fine; 1 a blocker, or a failed upgrade; 2 could not run, or could not tell.";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Json,
    Yaml,
    Html,
    #[value(alias = "md")]
    Markdown,
    Junit,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say what would go wrong in an upgrade; it changes nothing
    Check(Box<CheckArgs>),
    /// Check, show the plan, ask, and upgrade; run it again to continue
    Upgrade(Box<UpgradeArgs>),
    /// Show where an upgrade stands, and what it waits for
    Status(StatusArgs),
    /// Find the cause of a stuck upgrade, in the live cluster or in dumps, logs and pasted text
    Why {
        /// Files, folders or archives, or - for standard input [default: the live cluster]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The same, as the other commands have it
        #[arg(long, value_name = "PATH")]
        from: Vec<PathBuf>,
        #[command(flatten)]
        look: LookArgs,
    },
    /// Save what `why` and `check` read of the live cluster in one small archive, without credentials
    Gather(GatherArgs),
    /// Say what a rule means, or list the rules
    Explain {
        /// As a finding names it [default: a list of all]
        rule: Option<String>,
    },
    /// Serve the console: a live page of the cluster or of a dump, from which to check, start, pause and resume
    Ui(Box<UiArgs>),
    /// Start no further node, and put back those that have not begun their step
    Pause(Reach),
    /// End a pause or the hold that a restore leaves, and run the upgrade here if nothing else is running it
    Resume(Reach),
    /// Try again what has failed or was skipped, and run the upgrade here if nothing else is running it
    Retry {
        /// Only this node [default: every failure]
        node: Option<String>,
        #[command(flatten)]
        reach: Reach,
    },
    /// Leave a worker out of the upgrade
    Skip {
        /// By its name in the cluster
        node: String,
        #[command(flatten)]
        reach: Reach,
    },
    /// End the upgrade once running steps have finished; nothing is rolled back
    Abort(Reach),
    /// Undo the last upgrade, finished or not, by the gentlest way that applies; run it again to continue
    Rollback(Box<RollbackArgs>),
    /// Look at etcd, back it up, restore it, defragment it, or upgrade it
    #[command(subcommand)]
    Etcd(Box<EtcdCommand>),
    /// Make, sign or verify a release: Kubernetes and its add-ons under one version
    #[command(subcommand)]
    Release(ReleaseCommand),
    /// Serve an update graph, lint its data, or find a path through it
    #[command(subcommand)]
    Graph(GraphCommand),
    /// Put the operator in the cluster
    Install(Box<InstallArgs>),
    /// Remove the operator, and lift its cordons; Plans, definitions and backups stay
    Uninstall(NamespaceArgs),
    /// Write or push an OCI image of refit
    Image(ImageArgs),
    /// Carry out Plans and the ClusterVersion's desired update, in the cluster or outside it
    Operator(Box<OperatorArgs>),
    /// Print the script that completes refit's commands in a shell
    Completion {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    /// What refit runs on a node
    #[command(subcommand, hide = true)]
    Host(HostCommand),
}

#[derive(Args)]
pub struct UpgradeArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    /// The releases of the minors on the way [default: each one's newest patch]
    #[arg(long, value_name = "VERSION,…", value_delimiter = ',')]
    pub through: Vec<Version>,
    /// The image of a release that is not on offer, on OKD or for refit's operator
    #[arg(long, value_name = "IMAGE", conflicts_with_all = ["channel", "from"])]
    pub to_image: Option<String>,
    #[command(flatten)]
    pub artifacts: ArtifactArgs,
    /// Check, show the plan, and run it in simulation; change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// With --dry-run, read the cluster from a dump or a gather; may be repeated
    #[arg(long, value_name = "PATH", requires = "dry_run")]
    pub from: Vec<PathBuf>,
    #[command(flatten)]
    pub assumptions: assumptions::AssumptionArgs,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Set a finding aside for this upgrade; may be repeated
    #[arg(long, value_name = "RULE[:SUBJECT]", value_parser = waiver)]
    pub waive: Vec<Waiver>,
    #[command(flatten)]
    pub hooks: HookArgs,
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub kubeadm: KubeadmArgs,
    /// These are the operator's flags, which outlast an upgrade.
    #[arg(skip)]
    pub are_standing: bool,
}

#[derive(Args)]
pub struct HookArgs {
    /// Run here with `sh -c` before each node's step, with REFIT_NODE and REFIT_ROLLOUT set
    #[arg(long, value_name = "COMMAND")]
    pub before_node: Option<String>,
    /// The same once the node is back in service, with REFIT_OUTCOME as `upgraded` or `put-back`
    #[arg(long, value_name = "COMMAND")]
    pub after_node: Option<String>,
}

#[derive(Args)]
pub struct StatusArgs {
    /// Print it again whenever it changes, until the upgrade is over
    #[arg(short, long)]
    pub watch: bool,
    /// Read the cluster from a dump or a gather; may be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "watch")]
    pub from: Vec<PathBuf>,
    #[command(flatten)]
    pub reach: Reach,
}

#[derive(Args)]
pub struct LookArgs {
    /// Read no journals from the nodes that are in trouble
    #[arg(long)]
    pub no_ssh: bool,
    #[command(flatten)]
    pub reach: Reach,
}

#[derive(Args)]
pub struct GatherArgs {
    /// It must not exist yet [default: refit-gather-TIME.tar.gz]
    pub file: Option<PathBuf>,
    /// Put stand-ins for host names and addresses
    #[arg(long)]
    pub anonymize: bool,
    #[command(flatten)]
    pub look: LookArgs,
}

#[derive(Subcommand)]
pub enum HostCommand {
    /// Answer one request from standard input
    Serve,
    /// Store standard input as an artifact
    Receive { digest: Digest },
    /// From a privileged pod, run a program on its host
    Enter {
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Keep such a pod running
    Sleep { seconds: u64 },
    /// Bring the active step to its outcome
    Resume,
    /// Print a copy of a SQLite database that is in use
    CopyDatabase { path: PathBuf, scratch: PathBuf },
}

fn waiver(text: &str) -> Result<Waiver, String> {
    let waiver = text.parse::<Waiver>().map_err(|error| error.to_string())?;
    match explanations().find(|it| it.rule == waiver.rule && it.command != "why") {
        Some(rule) if rule.waivable => Ok(waiver),
        Some(rule) => Err(format!("{} cannot be waived; follow its remedy", rule.rule)),
        None if explanations().any(|it| it.rule == waiver.rule) => {
            Err("it is a rule of `refit why`, which blocks nothing; follow its remedy".to_owned())
        }
        None => Err("there is no such rule; `refit explain` lists them".to_owned()),
    }
}
