//! Whether an upgrade did what it should, judged without asking refit.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use refit_lab::{Lab, NEW, Node, Prober};

use crate::backups;
use crate::footprint::Activity;

/// What had happened before the upgrade.
pub struct Baseline {
    activity: BTreeMap<String, Activity>,
    snapshots: Vec<PathBuf>,
}

impl Baseline {
    pub fn take(lab: &Lab) -> Result<Self> {
        let activity = lab.nodes().iter().map(|node| Ok((node.name.clone(), Activity::of(node)?)));
        Ok(Self { activity: activity.collect::<Result<_>>()?, snapshots: backups::snapshots(lab)? })
    }

    pub fn activity_of(&self, node: &Node) -> Activity {
        self.activity[&node.name]
    }
}

pub fn assert_upgraded(lab: &Lab, baseline: &Baseline, prober: Prober) -> Result<()> {
    assert_budget_kept(prober)?;
    assert_arrived_with_a_backup(lab, baseline)?;
    lab.nodes().iter().try_for_each(|node| assert_each_step_ran_once(node, baseline))
}

pub fn assert_budget_kept(prober: Prober) -> Result<()> {
    let availability = prober.finish()?;
    eprintln!("{availability}");
    availability.ensure_within_budget()
}

pub fn assert_arrived_with_a_backup(lab: &Lab, baseline: &Baseline) -> Result<()> {
    assert_all_at(lab, NEW)?;
    assert_eq!(cordoned_nodes(lab)?, [""; 0]);

    let mut snapshots = backups::snapshots(lab)?;
    snapshots.retain(|snapshot| !baseline.snapshots.contains(snapshot));
    assert!(!snapshots.is_empty(), "the upgrade left no backup");
    snapshots.iter().try_for_each(|snapshot| backups::assert_restorable(snapshot))?;
    backups::assert_private(lab)
}

/// Every kubelet is Ready at `version`, and every API server answers at it.
pub fn assert_all_at(lab: &Lab, version: &str) -> Result<()> {
    let kubelet =
        r#"--output=jsonpath={.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}"#;
    for node in lab.nodes() {
        assert_eq!(lab.kubectl(&["get", "node", &node.name, kubelet])?, format!("{version} True"), "{}", node.name);
    }
    for node in lab.control_planes() {
        let answer = lab.kubectl_json(&["get", "--raw=/version", &node.server_flag()])?;
        assert_eq!(answer["gitVersion"], version, "the API server on {}", node.name);
    }
    Ok(())
}

pub fn cordoned_nodes(lab: &Lab) -> Result<Vec<String>> {
    let names = "--output=jsonpath={.items[*].metadata.name}";
    let listing = lab.kubectl(&["get", "nodes", "--field-selector=spec.unschedulable=true", names])?;
    Ok(listing.split_whitespace().map(String::from).collect())
}

pub fn assert_each_step_ran_once(node: &Node, baseline: &Baseline) -> Result<()> {
    assert_eq!(Activity::of(node)?, baseline.activity_of(node).after_one_upgrade(), "on {}", node.name);
    assert_each_step_committed(node, 1)
}

/// By refit's own journal, each step was set going `runs` times.
pub fn assert_each_step_committed(node: &Node, runs: u32) -> Result<()> {
    let steps = node.journal_steps()?;
    assert!(!steps.is_empty(), "{} has no journal", node.name);
    for (id, step) in steps {
        assert_eq!((&step["state"], &step["runs"]), (&"committed".into(), &runs.into()), "{id} on {}", node.name);
    }
    Ok(())
}

/// Their versions, in the order of the nodes' names.
pub fn kubelets_of(lab: &Lab) -> Result<String> {
    lab.kubectl(&["get", "nodes", "--output=jsonpath={.items[*].status.nodeInfo.kubeletVersion}"])
}
