//! The judges, tried on faults that are made by hand. A judge that sees nothing would pass every upgrade.

use std::time::Duration;

use anyhow::Result;
use refit_lab::{Lab, OLD, Prober, Shape, Workload, wait_until};

use crate::backups;
use crate::footprint::{Activity, Footprint};
use crate::kills::runs_workload;
use crate::verdict::{assert_all_at, cordoned_nodes};

#[test]
#[ignore = "boots a lab"]
fn judges_see_what_is_done_by_hand() -> Result<()> {
    let lab = &Lab::boot(Shape::THREE_NODES)?;
    let workload = Workload::deploy(lab)?;
    assert_all_at(lab, OLD)?;
    backups::assert_restorable(&backups::snapshot_with_etcdctl(lab)?)?;
    a_workers_upgrade_leaves_traces(lab)?;
    a_drain_keeps_the_budget(lab, &workload)?;
    deleting_pods_breaks_the_budget(lab, &workload)?;
    the_prober_needs_no_api_server(lab, &workload)
}

fn a_workers_upgrade_leaves_traces(lab: &Lab) -> Result<()> {
    let worker = lab.node("w2")?;
    let (footprint, activity) = (Footprint::take(lab)?, Activity::of(worker)?);
    assert!(footprint.is_pristine());
    assert_eq!(Footprint::take(lab)?, footprint);
    worker.ssh("kubeadm upgrade node && systemctl restart kubelet")?;
    assert_eq!(Activity::of(worker)?, activity.after_one_upgrade());
    assert_ne!(Footprint::take(lab)?, footprint);
    Ok(())
}

fn a_drain_keeps_the_budget(lab: &Lab, workload: &Workload) -> Result<()> {
    let prober = Prober::start(workload)?;
    assert!(runs_workload(lab, lab.node("w1")?)?);
    lab.kubectl(&["drain", "w1", "--ignore-daemonsets", "--pod-selector=app=web", "--timeout=180s"])?;
    assert_eq!(cordoned_nodes(lab)?, ["w1"]);
    workload.wait_until_whole()?;
    assert_eq!(prober.finish()?.minimum, Workload::MIN_AVAILABLE);
    Ok(())
}

fn deleting_pods_breaks_the_budget(lab: &Lab, workload: &Workload) -> Result<()> {
    let prober = Prober::start(workload)?;
    // With no node to go to, no successor can start before the last replica has stopped.
    lab.kubectl(&["cordon", "w2"])?;
    lab.kubectl(&["delete", "pods", "--selector=app=web"])?;
    lab.kubectl(&["uncordon", "w1", "w2"])?;
    workload.wait_until_whole()?;
    assert_eq!(prober.finish()?.minimum, 0);
    Ok(())
}

fn the_prober_needs_no_api_server(lab: &Lab, workload: &Workload) -> Result<()> {
    let (control_plane, prober) = (lab.node("cp1")?, Prober::start(workload)?);
    assert!(!control_plane.api_server_is_gone()?);
    control_plane.ssh("rm /etc/kubernetes/manifests/kube-apiserver.yaml")?;
    wait_until("the API server to stop", Duration::from_secs(120), || control_plane.api_server_is_gone())?;
    assert_eq!(prober.finish()?.minimum, Workload::REPLICAS);
    assert_eq!(Prober::start(workload)?.finish()?.minimum, Workload::REPLICAS);
    Ok(())
}
