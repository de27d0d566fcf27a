//! An upgrade that is asked for with kubectl alone.

use anyhow::Result;
use refit_lab::{Hold, Moment, NEW, OLD, Operator, Prober, Shape, Workload, ensure_stays};
use serde_json::json;

use crate::restores::inventory;
use crate::verdict::{self, Baseline};
use crate::way_back::{self, CONFIRM, Earlier, Later};
use crate::{SEVERAL_DECISIONS, backups, scenario};

const VERSION: &str = "clusterversion/version";
const BACKUPS: &str = "/var/lib/refit/backups";

#[test]
#[ignore = "boots a lab"]
fn operator_upgrades_alone() -> Result<()> {
    scenario("operator_upgrades_alone", Shape::THREE_NODES, |scenario| {
        let (lab, server) = (&scenario.lab, scenario.lab.node("cp1")?);
        let (_httpd, artifacts) = super::serve_artifacts(lab)?;
        let workload = Workload::deploy(lab)?;
        let operator = Operator::install(lab, scenario.binary(), &[&artifacts])?;
        let (baseline, earlier, prober) = (Baseline::take(lab)?, Earlier::take(lab)?, Prober::start(&workload)?);
        let ask = || {
            let patch = json!({"spec": {"desiredUpdate": {"version": NEW}}}).to_string();
            lab.kubectl(&["patch", VERSION, "--type=merge", "--patch", &patch])
        };

        server.ssh(&format!("mkdir -p {BACKUPS} && mount -t tmpfs -o size=64m none {BACKUPS}"))?;
        ask()?;
        operator.await_condition(VERSION, "has no backup: it cannot be kept on cp1")?;
        assert_eq!((verdict::cordoned_nodes(lab)?.len(), server.journal_steps()?.len()), (0, 0));
        server.ssh(&format!("cp -r {BACKUPS} /var/kept && umount {BACKUPS} && cp /var/kept/* {BACKUPS}"))?;

        let step = Hold::place(lab.node("w1")?, Moment::KubeletStart)?;
        operator.wait_for("the first worker's step", || Ok(step.is_reached()?.then_some(())))?;
        let (leader, its_node) = operator.leader()?;
        assert_eq!(its_node, "cp1", "it should have been through its own node's drain");
        operator.kubectl(&["delete", "pod", &leader])?;
        step.release()?;
        operator.wait_for("the upgrade's end", || {
            Ok(lab
                .kubectl(&["get", VERSION, "--output=jsonpath={.status.history[*].state}"])
                .ok()
                .filter(|it| it == "Completed Completed"))
        })?;
        verdict::assert_budget_kept(prober)?;
        verdict::assert_all_at(lab, NEW)?;
        assert_eq!(verdict::cordoned_nodes(lab)?, [""; 0]);
        lab.nodes().iter().try_for_each(|node| verdict::assert_each_step_ran_once(node, &baseline))?;
        let snapshot = server.ssh(&format!("cd /var && ls {}/*/etcd.db | tail -n 1", &BACKUPS["/var/".len()..]))?;
        backups::assert_restorable(&server.var().join(snapshot))?;
        // Helm's releases are Secrets, which it may not read outside its namespace.
        let log = operator.log();
        assert_eq!(
            Vec::from_iter(log.lines().filter(|it| it.contains("forbidden") && !it.contains("listing secrets"))),
            [""; 0]
        );

        let later = Later::write(lab)?;
        scenario
            .start_refit(&["rollback", CONFIRM, &inventory(lab)])?
            .finish()?
            .exited(0)?
            .saying(&["Fetching the backup"])?;
        way_back::assert_restored(lab, OLD, &earlier, &later)?;
        // As git would.
        ask()?;
        operator.await_condition(VERSION, "OnHold: the upgrade to v1.34.3 was rolled back")?;
        operator.plan("late", "true", json!({}))?;
        operator.await_condition("plan/late", "paused by a hold on cp1")?;
        ensure_stays("nothing starts", SEVERAL_DECISIONS, || {
            Ok(!server.has_step("running")? && operator.kubectl(&["get", "jobs", "--output=name"])?.is_empty())
        })?;
        way_back::assert_running(lab, OLD)?;

        operator.kubectl(&["delete", "plan/late"])?;
        scenario.refit(&["resume", &inventory(lab)])?.exited(0)?;
        operator.await_condition(VERSION, "Progressing=True Upgrading").map(drop)
    })
}
