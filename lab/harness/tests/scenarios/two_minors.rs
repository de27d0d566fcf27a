//! Two minors in one command, and the way back over both.

use anyhow::Result;
use refit_lab::{NEW, OLD, Prober, Shape, Workload};

use crate::footprint::Activity;
use crate::verdict::{self, Baseline, kubelets_of};
use crate::way_back::{self, CONFIRM, Earlier, Later};
use crate::{backups, rollout, scenario};

pub const FIRST: &str = "v1.32.3";

#[test]
#[ignore = "boots a lab"]
fn two_minors_drain_workers_once() -> Result<()> {
    scenario("two_minors_drain_workers_once", Shape::THREE_NODES.starting_at(FIRST), |scenario| {
        let lab = &scenario.lab;
        let workload = Workload::deploy(lab)?;
        let (baseline, earlier, prober) = (Baseline::take(lab)?, Earlier::take(lab)?, Prober::start(&workload)?);

        let mut first = scenario.start_refit(&lab.upgrade_args())?;
        first.wait_for_line(&[&format!("{OLD}/control-plane-kubelets: done")])?;
        assert_eq!(kubelets_of(lab)?, format!("{OLD} {FIRST} {FIRST}"));
        first.wait_for_phase(&rollout("api-servers"), "applying")?;
        first.kill()?;
        scenario.start_refit(&lab.upgrade_args())?.finish()?.exited(0)?;

        verdict::assert_budget_kept(prober)?;
        verdict::assert_arrived_with_a_backup(lab, &baseline)?;
        let backups = format!("{:?}", backups::snapshots(lab)?);
        assert!([OLD, NEW].iter().all(|hop| backups.contains(&format!("before-{hop}"))), "{backups}");
        for worker in lab.workers() {
            verdict::assert_each_step_ran_once(worker, &baseline)?;
            assert_eq!(worker.journal_steps()?.len(), 1);
        }
        let server = lab.node("cp1")?;
        assert_eq!(Activity::of(server)?, baseline.activity_of(server).after_one_upgrade().after_one_upgrade());

        let later = Later::write(lab)?;
        scenario.start_refit(&["rollback", CONFIRM])?.finish()?.exited(0)?;
        way_back::assert_restored(lab, FIRST, &earlier, &later)?;
        way_back::assert_serving(&workload)
    })
}
