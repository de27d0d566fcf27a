//! Flags for which nodes go when, and for who is asked and told.

use std::path::PathBuf;

use clap::Args;
use jiff::SignedDuration;
use refit_model::{
    labels::{Requirement, Selector},
    pace::{Pace, Scope, ZONE_LABEL},
    window::Window,
};

#[derive(Args)]
pub struct PaceArgs {
    /// Leave all workers as they are, for a later upgrade
    #[arg(long, conflicts_with_all = ["nodes", "node_selector"])]
    control_plane_only: bool,
    /// Of the workers, upgrade only these
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', conflicts_with = "node_selector")]
    nodes: Vec<String>,
    /// Or only those with these labels: KEY=VALUE, KEY!=VALUE, KEY or !KEY
    #[arg(long, value_name = "LABEL,…", value_delimiter = ',', value_parser = requirement)]
    node_selector: Vec<Requirement>,
    /// Take nodes in groups, by this label's rising value; those without it go last; may be repeated
    #[arg(long, value_name = "LABEL")]
    order_by: Vec<String>,
    /// Take one zone at a time
    #[arg(long)]
    by_zone: bool,
    /// Take this many workers first, and the others once those are through [default: 1 with --soak]
    #[arg(long, value_name = "N")]
    canaries: Option<u8>,
    /// How long the canaries must serve before the others start
    #[arg(long, value_name = "DURATION", value_parser = super::policy::duration)]
    soak: Option<SignedDuration>,
    /// Start nodes only then, as in 'Mon-Fri 22:00-02:00 Europe/Paris'; may be repeated
    #[arg(long, value_name = "[DAYS] START-END [ZONE]")]
    window: Vec<Window>,
    /// Do not taint waiting nodes to steer evicted pods to those that are through
    #[arg(long)]
    no_steering: bool,
}

#[derive(Args)]
pub struct WatchArgs {
    /// Start each node only while this query finds nothing; may be repeated
    #[arg(long, value_name = "PROMQL", requires = "prometheus")]
    pub gate_query: Vec<String>,
    /// The Prometheus for --gate-query, and in the operator for the graph's risks
    #[arg(long, value_name = "URL")]
    pub prometheus: Option<String>,
    /// A file with its bearer token
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    pub prometheus_token: Option<PathBuf>,
    /// Post JSON here when an upgrade starts, halts and ends
    #[arg(long, value_name = "URL", env = "REFIT_NOTIFY", hide_env_values = true)]
    pub notify: Option<String>,
}

impl PaceArgs {
    pub fn pace(&self) -> Pace {
        let scope = match () {
            _ if self.control_plane_only => Scope::ControlPlane,
            _ if !self.nodes.is_empty() => Scope::Named(self.nodes.iter().cloned().collect()),
            _ if !self.node_selector.is_empty() => Scope::Selected(Selector(self.node_selector.clone())),
            _ => Scope::All,
        };
        Pace {
            scope,
            order_by: self.order_by.iter().cloned().chain(self.by_zone.then(|| ZONE_LABEL.to_owned())).collect(),
            canaries: self.canaries.unwrap_or(self.soak.is_some().into()).into(),
            soak: self.soak.unwrap_or_default(),
            windows: self.window.clone(),
            never_steers: self.no_steering,
        }
    }
}

fn requirement(text: &str) -> Result<Requirement, &'static str> {
    let word = |word: &str| {
        let is_plain = word.trim().chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        is_plain.then(|| word.trim().to_owned()).ok_or("expected KEY=VALUE, KEY!=VALUE, KEY or !KEY")
    };
    Ok(match (text.split_once("!="), text.split_once("==").or(text.split_once('=')), text.strip_prefix('!')) {
        (Some((key, value)), ..) => Requirement::NotIn { key: word(key)?, values: vec![word(value)?] },
        (_, Some((key, value)), _) => Requirement::In { key: word(key)?, values: vec![word(value)?] },
        (.., Some(key)) => Requirement::DoesNotExist { key: word(key)? },
        _ => Requirement::Exists { key: word(text)? },
    })
}
