//! Merges a pool's MachineConfigs into one, which is named after its content.

use std::{collections::BTreeMap, fmt, sync::Arc};

use refit_model::{Digest, json::name_of, machine::Configuration, text::size};
use serde_json::Value;

use crate::{
    Pool, ROLE_LABEL, Refusal, WORKER,
    layout::Layout,
    spec::{Spec, blame},
};

/// What etcd takes in one request.
const MAX_OBJECT_BYTES: usize = 3 << 19;
const METADATA_BYTES: usize = 4 << 10;
const NAME_DIGITS: usize = 32;

#[derive(Clone)]
pub struct Rendered {
    pub name: String,
    /// In the order of the merge.
    pub sources: Vec<String>,
    pub spec: Value,
    pub configuration: Configuration,
    blobs: Arc<BTreeMap<Digest, Vec<u8>>>,
}

impl Rendered {
    /// From a stored one, which does not know its sources.
    pub fn read(object: &Value) -> Result<Self, String> {
        let (name, mut refusals) = (name_of(object), Vec::new());
        // Taken for an empty config, it would have everything removed from the hosts.
        if object["spec"]["config"]["ignition"]["version"].is_null() {
            return Err(blame(&[name.to_owned()], "it holds no rendered config; delete it"));
        }
        let spec = Spec::read(name, object, &mut refusals);
        first_of(&refusals)?;
        Self::new(name.to_owned(), Vec::new(), object["spec"].clone(), &spec)
    }

    /// Of any of the configuration's blobs.
    pub fn content(&self, digest: Digest) -> Option<&[u8]> {
        self.blobs.get(&digest).map(Vec::as_slice)
    }

    fn new(name: String, sources: Vec<String>, json: Value, spec: &Spec) -> Result<Self, String> {
        let Layout { configuration, blobs, .. } = Layout::of(&name, spec)?;
        Ok(Self { name, sources, spec: json, configuration, blobs: Arc::new(blobs) })
    }
}

impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rendered").field("name", &self.name).field("sources", &self.sources).finish_non_exhaustive()
    }
}

/// Whether a pool owns it. Such a one is never a source.
pub fn is_rendered(config: &Value) -> bool {
    let owners = config["metadata"]["ownerReferences"].as_array();
    owners.into_iter().flatten().any(|owner| owner["kind"] == "MachineConfigPool")
}

/// `configs` are all in the cluster. The error is the first cause.
pub fn render(pool: &Pool, configs: &[Value]) -> Result<Rendered, String> {
    let mut refusals = Vec::new();
    let rendered = render_leniently(pool, configs, &mut refusals);
    first_of(&refusals).and(rendered)
}

/// Leaves out what is refused, and notes it. This is for looking at OKD's configs, and must never reach a host.
pub fn render_leniently(pool: &Pool, configs: &[Value], refusals: &mut Vec<Refusal>) -> Result<Rendered, String> {
    let (sources, mut merged) = (sources_of(pool, configs)?, Spec::default());
    for config in &sources {
        merged.merge(Spec::read(name_of(config), config, refusals))?;
    }
    let json = merged.to_json();
    let text = json.to_string();
    if text.len() + METADATA_BYTES > MAX_OBJECT_BYTES {
        return Err(too_large(text.len(), &sources));
    }
    let name = format!("rendered-{}-{}", pool.name, &Digest::of(text.as_bytes()).to_string()[..NAME_DIGITS]);
    Rendered::new(name, sources.into_iter().map(|config| name_of(config).to_owned()).collect(), json, &merged)
}

/// The workers' come first, so that a custom pool's own win.
fn sources_of<'a>(pool: &Pool, configs: &'a [Value]) -> Result<Vec<&'a Value>, String> {
    let mut sources: Vec<_> = configs.iter().filter(|config| pool.selects_config(config)).collect();
    sources.sort_by_key(|config| (config["metadata"]["labels"][ROLE_LABEL] != WORKER, name_of(config)));
    let has_no_labels = |config: &&&Value| config["metadata"]["labels"].as_object().is_none_or(|it| it.is_empty());
    if let Some(config) = sources.iter().find(has_no_labels) {
        return Err(blame(&[name_of(config).to_owned()], &format!("it has no labels; give it {ROLE_LABEL}")));
    }
    if sources.is_empty() {
        return Err("no MachineConfig matches spec.machineConfigSelector; label one, or correct that".to_owned());
    }
    Ok(sources)
}

fn too_large(bytes: usize, sources: &[&Value]) -> String {
    let largest = sources.iter().max_by_key(|config| config["spec"].to_string().len());
    let [all, limit] = [bytes + METADATA_BYTES, MAX_OBJECT_BYTES].map(|bytes| size(bytes as u64));
    let fault = format!(
        "it is the largest source of a rendered config of {all}, and the limit is {limit}; \
         pack its files with gzip, or deliver them another way"
    );
    blame(&Vec::from_iter(largest.map(|config| name_of(config).to_owned())), &fault)
}

fn first_of(refusals: &[Refusal]) -> Result<(), String> {
    refusals.first().map_or(Ok(()), |refusal| Err(refusal.cause.clone()))
}
