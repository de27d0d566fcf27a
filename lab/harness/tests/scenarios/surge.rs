//! A cluster with no room to spare borrows a machine.

use std::fs;

use anyhow::Result;
use refit_lab::{Hold, Lab, MachineApi, MachineSet, Moment, NEW, Node, OLD, Prober, Provider, Shape, Workload};

use crate::kills::runs_workload;
use crate::scenario;
use crate::verdict::{assert_budget_kept, assert_each_step_committed, cordoned_nodes, kubelets_of};

/// A host that has left the cluster and the inventory, and joins as a new machine would.
struct Reserve<'a> {
    lab: &'a Lab,
    host: &'a Node,
}

impl Reserve<'_> {
    fn set_aside(&self) -> Result<()> {
        let name = &self.host.name;
        self.lab.kubectl(&["drain", name, "--ignore-daemonsets", "--timeout=120s"])?;
        self.halt(name)?;
        self.lab.kubectl(&["delete", "node", name])?;
        let inventory = fs::read_to_string(self.lab.inventory())?;
        let others = inventory.lines().filter(|line| !line.starts_with(&format!("{name} ")));
        Ok(fs::write(self.lab.inventory(), Vec::from_iter(others).join("\n"))?)
    }
}

impl Provider for Reserve<'_> {
    fn boot(&self, _: &str) -> Result<String> {
        self.host.ssh("kubeadm join --config kubeadm.yaml").map(|_| self.host.name.clone())
    }

    fn halt(&self, node: &str) -> Result<()> {
        assert_eq!(node, self.host.name, "the set would remove the wrong machine");
        assert!(!runs_workload(self.lab, self.host)?, "{node} would be removed with pods on it");
        self.host.ssh("kubeadm reset --force").map(drop)
    }
}

#[test]
#[ignore = "boots a lab"]
fn surge_makes_room() -> Result<()> {
    scenario("surge_makes_room", Shape::THREE_NODES, |scenario| {
        let lab = &scenario.lab;
        let (worker, reserve) = (lab.node("w1")?, Reserve { lab, host: lab.node("w2")? });
        reserve.set_aside()?;
        let kubectl = |args: &[&str]| lab.kubectl(args);
        let set = MachineSet::install(MachineApi::OpenShift, &kubectl, &kubectl, &worker.name)?;
        let workload = Workload::deploy(lab)?;
        let pool = r#"--patch={"spec": {"template": {"spec": {"nodeSelector": {"pool": "pool"}}}}}"#;
        lab.kubectl(&["patch", "deployment/web", pool])?;
        lab.kubectl(&["rollout", "status", "deployment/web", "--timeout=180s"])?;
        // Other pods can go there, so the worker is drained, and not upgraded in place.
        lab.kubectl(&["taint", "node", "cp1", "node-role.kubernetes.io/control-plane-"])?;
        lab.kubectl(&["wait", "poddisruptionbudget/web", "--for=jsonpath={.status.expectedPods}=4", "--timeout=120s"])?;
        workload.wait_until_whole()?;

        let with = |flags: &[&str]| [lab.upgrade_args(), flags.iter().map(ToString::to_string).collect()].concat();
        scenario.refit(&with(&[]))?.exited(1)?.saying(&["budget-never-refills", "--surge 1"])?;
        let scaling = "MachineSet machines/pool is first scaled from 1 to 2";
        scenario.refit(&with(&["--surge=1", "--dry-run"]))?.exited(0)?.saying(&[scaling])?;
        assert_eq!((set.replicas()?, set.surge()?), (1, String::new()));

        let (prober, args) = (Prober::start(&workload)?, with(&["--surge=1"]));
        let hold = Hold::place(worker, Moment::StepStart)?;
        let mut first = scenario.start_refit(&args)?;
        first.wait_for_line(&["has made 0 of 1 spare machines"])?;
        scenario.refit(&["status"])?.saying(&["has made 0 of 1 spare machines"])?;
        assert_eq!((set.replicas()?, cordoned_nodes(lab)?.len()), (2, 0));
        set.reconcile(&reserve)?;
        first.wait_until("the worker's step", || hold.is_reached())?;
        first.kill()?;
        assert!(!runs_workload(lab, worker)? && runs_workload(lab, reserve.host)?);
        assert_eq!(kubelets_of(lab)?, [NEW, OLD, OLD].join(" "));
        hold.release()?;

        let mut second = scenario.start_refit(&args)?;
        second.wait_until("the spare's cordon", || Ok(cordoned_nodes(lab)? == ["w2"]))?;
        second.kill()?;
        assert_eq!(set.replicas()?, 2);

        // This run is told nothing of spares.
        let mut third = scenario.start_refit(&with(&[]))?;
        third.wait_until("the set to be scaled back", || Ok(set.replicas()? == 1))?;
        set.reconcile(&reserve)?;
        third.finish()?.exited(0)?;

        assert_eq!((set.replicas()?, set.surge()?, set.nodes()?), (1, String::new(), worker.name.clone()));
        assert_eq!((kubelets_of(lab)?, cordoned_nodes(lab)?.len()), ([NEW, NEW].join(" "), 0));
        assert!(!reserve.host.var().join("lib/refit").exists(), "refit has been on the spare");
        assert_each_step_committed(worker, 1)?;
        assert_budget_kept(prober)
    })
}
