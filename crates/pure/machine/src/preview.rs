//! What applying some MachineConfigs to a cluster would do.

use refit_model::json::name_of;
use serde_json::Value;

use crate::{
    Change, DisruptionPolicy, Membership, PREFIX, Pool, Refusal, Rendered, pool_of, render, render::render_leniently,
    selector::labels_of,
};

/// refit refuses these. OKD applies them, with a reboot.
const OKDS_OWN: [&str; 3] = ["spec.extensions", "spec.kernelType", "spec.baseOSExtensionsContainerImage"];

/// A cluster as it is.
pub struct Standing {
    pub pools: Vec<Pool>,
    /// With the pools' targets.
    pub configs: Vec<Value>,
    /// Only their metadata counts.
    pub nodes: Vec<Value>,
    pub policy: DisruptionPolicy,
}

#[derive(Debug)]
pub struct Preview<'a> {
    pub pool: &'a Pool,
    pub nodes: Vec<&'a str>,
    /// Those that have yet to reach the pool's present target, and so have more to go through.
    pub behind: Vec<&'a str>,
    /// The error is why it would not render.
    pub outcome: Result<Transition, String>,
}

#[derive(Debug)]
pub struct Transition {
    pub from: Option<Rendered>,
    pub to: Rendered,
    pub change: Change,
    /// Changed fields that only OKD applies.
    pub okd_changes: Vec<Refusal>,
    /// The parts of OKD's configs that `from` lacks.
    pub left_out: Vec<Refusal>,
}

impl Standing {
    /// Whether the machine-config operator renders here, and not refit.
    pub fn is_okd(&self) -> bool {
        let owners = self.configs.iter().filter_map(|config| config["metadata"]["ownerReferences"].as_array());
        owners.flatten().any(|owner| owner["kind"] == "ControllerConfig")
    }

    /// For each pool that selects one of `given`, or the config of that name which it replaces. Fails if OKD's own
    /// configs cannot be merged here.
    pub fn preview(&self, given: &[Value]) -> Result<Vec<Preview<'_>>, String> {
        let is_replaced = |config: &&Value| given.iter().any(|it| name_of(it) == name_of(config));
        let (replaced, kept): (Vec<_>, Vec<_>) = self.configs.iter().partition(is_replaced);
        let after: Vec<_> = kept.into_iter().chain(given).cloned().collect();
        let is_affected = |pool: &&Pool| given.iter().chain(replaced.iter().copied()).any(|it| pool.selects_config(it));
        self.pools.iter().filter(is_affected).map(|pool| self.preview_pool(pool, &after)).collect()
    }

    fn preview_pool<'a>(&'a self, pool: &'a Pool, after: &[Value]) -> Result<Preview<'a>, String> {
        let policy = pool.policy.over(&self.policy);
        let outcome = if self.is_okd() {
            // OKD adds to what it stores, so its target would differ in more than what is given.
            let mut left_out = Vec::new();
            let has_sources = self.configs.iter().any(|config| pool.selects_config(config));
            let from = has_sources.then(|| render_leniently(pool, &self.configs, &mut left_out)).transpose();
            let from =
                from.map_err(|cause| format!("refit cannot merge the configs of pool {}: {cause}", pool.name))?;
            by_okd(pool, from, left_out, after, &policy)
        } else {
            render(pool, after).map(|to| Transition::new(self.present_config(pool), to, &policy))
        };
        let nodes: Vec<_> = self.nodes.iter().filter(|node| self.is_member(node, pool)).collect();
        let current = format!("{PREFIX}currentConfig");
        let is_empty = outcome.as_ref().is_ok_and(|it| it.from.iter().all(|from| from.configuration.is_empty()));
        let is_behind = |node: &&Value| match node["metadata"]["annotations"][&current].as_str() {
            None | Some("") => !is_empty,
            name => name != pool.target.as_deref(),
        };
        let behind = nodes.iter().copied().filter(is_behind).map(name_of).collect();
        Ok(Preview { pool, nodes: nodes.into_iter().map(name_of).collect(), behind, outcome })
    }

    /// The target, which stays when a later config does not render.
    fn present_config(&self, pool: &Pool) -> Option<Rendered> {
        let target = pool.target.as_deref()?;
        let stored = self.configs.iter().find(|config| name_of(config) == target);
        stored.and_then(|it| Rendered::read(it).ok()).or_else(|| render(pool, &self.configs).ok())
    }

    fn is_member(&self, node: &Value, pool: &Pool) -> bool {
        let labels = labels_of(node);
        let is_windows = labels.get("kubernetes.io/os") == Some("windows");
        matches!(pool_of(&labels, name_of(node), is_windows, &self.pools), Membership::Of(it) if it.name == pool.name)
    }
}

impl Transition {
    fn new(from: Option<Rendered>, to: Rendered, policy: &DisruptionPolicy) -> Self {
        let change = Change::between(from.as_ref(), &to, policy);
        Self { from, to, change, okd_changes: Vec::new(), left_out: Vec::new() }
    }
}

/// What is refused counts only where it is new.
fn by_okd(
    pool: &Pool,
    from: Option<Rendered>,
    mut left_out: Vec<Refusal>,
    after: &[Value],
    policy: &DisruptionPolicy,
) -> Result<Transition, String> {
    let mut refused = Vec::new();
    let to = render_leniently(pool, after, &mut refused);
    let is_okds = |refusal: &Refusal| OKDS_OWN.contains(&&*refusal.field);
    if let Some(new) = refused.iter().find(|it| !is_okds(it) && !left_out.contains(it)) {
        return Err(new.cause.clone());
    }
    let only_in = |some: &[Refusal], others: &[Refusal]| {
        some.iter().filter(|it| is_okds(it) && !others.contains(it)).cloned().collect::<Vec<_>>()
    };
    let mut okd_changes = [only_in(&refused, &left_out), only_in(&left_out, &refused)].concat();
    okd_changes.sort_by_key(|it| (it.config.clone(), it.field.clone()));
    okd_changes.dedup_by_key(|it| (it.config.clone(), it.field.clone()));
    left_out.retain(|it| !is_okds(it));
    let mut transition = Transition { left_out, okd_changes, ..Transition::new(from, to?, policy) };
    if !transition.okd_changes.is_empty() {
        transition.change = Change { reboots: true, drains: true, refreshes: Vec::new(), ..transition.change };
    }
    Ok(transition)
}
