//! Flags that become the [`Policy`].

use clap::{Args, ValueEnum};
use jiff::SignedDuration;
use refit_model::{
    gate::Gate,
    policy::{DrainPolicy, Policy, Unavailable},
};

use super::pace::{PaceArgs, WatchArgs};

const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 30);
/// Machines cost money, so a slip of the finger is refused.
const MOST_SPARES: i64 = 100;

#[derive(Args)]
#[command(next_help_heading = "Pace and care")]
pub struct PolicyArgs {
    #[command(flatten)]
    drains: DrainArgs,
    #[command(flatten)]
    waits: WaitArgs,
    /// Start each node only while these objects show this value; may be repeated
    #[arg(long, value_name = "RESOURCE/[NAMESPACE/]NAME:FIELD=VALUE")]
    gate: Vec<Gate>,
    #[command(flatten)]
    pace: PaceArgs,
    #[command(flatten)]
    pub watch: WatchArgs,
}

/// The part that work on etcd needs too.
#[derive(Args)]
pub struct WaitArgs {
    /// How long a node must stay healthy after its step [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    settle: Option<SignedDuration>,
    /// Change a deadline, as in drain=30m: stage, backup, start, gate, spares, hook, drain, step, proof, workloads or api; may be repeated
    #[arg(long, value_name = "WAIT=DURATION", value_parser = deadline)]
    deadline: Vec<(Deadline, SignedDuration)>,
}

/// The part that a check needs too.
#[derive(Args)]
pub struct DrainArgs {
    /// How many workers may be out of service at once: a number, or a percentage
    #[arg(long, value_name = "N|N%", default_value_t = Policy::default().max_unavailable)]
    max_unavailable: Unavailable,
    /// Add this many spare machines to each MachineSet or MachineDeployment of workers while nodes are drained
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=MOST_SPARES))]
    surge: u32,
    /// Evict pods with emptyDir volumes, and lose their data
    #[arg(long)]
    delete_emptydir_data: bool,
    /// Evict pods that no controller would replace
    #[arg(long)]
    evict_unowned_pods: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Deadline {
    Stage,
    Backup,
    Start,
    Gate,
    Spares,
    Hook,
    Drain,
    Step,
    Proof,
    Workloads,
    Api,
}

impl DrainArgs {
    pub fn policy(&self) -> Policy {
        let Self { max_unavailable, surge, delete_emptydir_data, evict_unowned_pods } = *self;
        Policy {
            max_unavailable,
            surge,
            drain: DrainPolicy { delete_emptydir_data, evict_unowned_pods },
            ..Policy::default()
        }
    }
}

impl PolicyArgs {
    pub fn policy(&self) -> Policy {
        let Policy { settle, deadlines, .. } = self.waits.policy();
        Policy { gates: self.gate.clone(), pace: self.pace.pace(), settle, deadlines, ..self.drains.policy() }
    }
}

impl WaitArgs {
    pub fn policy(&self) -> Policy {
        let mut policy = Policy::default();
        policy.settle = self.settle.unwrap_or(policy.settle);
        let deadlines = &mut policy.deadlines;
        for (which, duration) in &self.deadline {
            *match which {
                Deadline::Stage => &mut deadlines.stage,
                Deadline::Backup => &mut deadlines.backup,
                Deadline::Start => &mut deadlines.start,
                Deadline::Gate => &mut deadlines.gate,
                Deadline::Spares => &mut deadlines.spares,
                Deadline::Hook => &mut deadlines.hook,
                Deadline::Drain => &mut deadlines.drain,
                Deadline::Step => &mut deadlines.step,
                Deadline::Proof => &mut deadlines.proof,
                Deadline::Workloads => &mut deadlines.workloads,
                Deadline::Api => &mut deadlines.api,
            } = *duration;
        }
        policy
    }
}

pub(super) fn duration(text: &str) -> Result<SignedDuration, String> {
    let parsed = text.parse().ok().filter(|duration| (SignedDuration::from_secs(1)..=LONGEST).contains(duration));
    parsed.ok_or_else(|| format!("expected a duration from 1s to {LONGEST:#}, such as 90s, 10m or 1h30m"))
}

fn deadline(text: &str) -> Result<(Deadline, SignedDuration), String> {
    let (name, value) = text.split_once('=').ok_or("expected WAIT=DURATION, such as drain=30m")?;
    let which = Deadline::from_str(name, true).map_err(|_| {
        let names = Deadline::value_variants().iter().filter_map(ValueEnum::to_possible_value);
        format!("the deadlines are {}", names.map(|name| name.get_name().to_owned()).collect::<Vec<_>>().join(", "))
    })?;
    Ok((which, duration(value)?))
}
