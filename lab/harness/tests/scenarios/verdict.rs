//! Whether an upgrade did what it should, judged without asking refit.

use std::path::PathBuf;

use anyhow::Result;
use refit_lab::{Lab, NEW, Prober};

use crate::backups;
use crate::footprint::Activity;

/// What had happened before the upgrade.
pub struct Baseline {
    activity: Vec<Activity>,
    snapshots: Vec<PathBuf>,
}

impl Baseline {
    pub fn take(lab: &Lab) -> Result<Self> {
        let activity = lab.nodes().iter().map(Activity::of).collect::<Result<_>>()?;
        Ok(Self { activity, snapshots: backups::snapshots(lab)? })
    }
}

pub fn assert_upgraded(lab: &Lab, baseline: &Baseline, prober: Prober) -> Result<()> {
    let availability = prober.finish()?;
    eprintln!("{availability}");
    availability.ensure_within_budget()?;

    assert_all_at(lab, NEW)?;
    assert_eq!(cordoned_nodes(lab)?, [""; 0]);
    assert_each_step_ran_once(lab, baseline)?;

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

fn assert_each_step_ran_once(lab: &Lab, baseline: &Baseline) -> Result<()> {
    for (node, before) in lab.nodes().iter().zip(&baseline.activity) {
        assert_eq!(Activity::of(node)?, before.after_one_upgrade(), "on {}", node.name);

        let steps = node.journal_steps()?;
        assert!(!steps.is_empty(), "{} has no journal", node.name);
        for (id, step) in steps {
            assert_eq!((&step["state"], &step["runs"]), (&"committed".into(), &1.into()), "{id} on {}", node.name);
        }
    }
    Ok(())
}
