//! An upgrade with nothing but clicks.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use refit_lab::{Browser, Hold, Moment, NEW, OLD, Prober, Shape, Workload, ensure_stays};

use crate::verdict::{Baseline, assert_upgraded, kubelets_of};
use crate::{SEVERAL_DECISIONS, scenario};

const LONG: Duration = Duration::from_secs(900);

#[test]
#[ignore = "boots a lab"]
fn console_runs_an_upgrade() -> Result<()> {
    scenario("console_runs_an_upgrade", Shape::THREE_NODES, |scenario| {
        let (lab, workload) = (&scenario.lab, Workload::deploy(&scenario.lab)?);
        let flags = lab.upgrade_args().into_iter().skip_while(|it| it != "--inventory");
        let args = Vec::from_iter(["ui".to_owned()].into_iter().chain(flags));
        let mut console = scenario.start_refit(&args)?;
        let url = console.wait_for_first_result()?;
        lab.enter()?;
        let browser = Browser::open(&url)?;
        let photograph = |name: &str| {
            browser.save_screenshot(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("screenshots/{name}.png")))
        };

        browser.await_text("#standing", NEW)?;
        browser.click("#target")?;
        browser.press("1.34")?;
        browser.click("[data-action=check]")?;
        browser.await_text("#check", "ready")?;
        browser.click("[data-action=plan]")?;
        browser.await_text_within(LONG, "#runs .primary", NEW)?;
        photograph("lab-plan")?;

        let (baseline, prober) = (Baseline::take(lab)?, Prober::start(&workload)?);
        let step = Hold::place(lab.node("w1")?, Moment::KubeletStart)?;
        browser.click("#runs .primary")?;
        console.wait_until("the first worker's step", || step.is_reached())?;
        browser.await_text("#node", "applying")?;
        photograph("lab-upgrading")?;
        browser.click("[data-action=pause]")?;
        browser.await_text("#state", "paused")?;
        step.release()?;
        browser.click("#grid [value=w1]")?;
        let timeline = browser.await_text_within(LONG, ".timeline", "through")?;
        for moment in ["applying", "proving", "uncordoned", &format!("the kubelet is at {NEW}")] {
            timeline.find(moment).with_context(|| format!("`{moment}` is not in:\n{timeline}"))?;
        }
        let nodes_out = || Ok(crate::verdict::cordoned_nodes(lab)?.len());
        ensure_stays("w2 waits", SEVERAL_DECISIONS, || nodes_out().map(|count| count == 0))?;
        assert_eq!(kubelets_of(lab)?, format!("{NEW} {NEW} {OLD}"));

        // The upgrade ends with its console, and another one takes it up.
        console.interrupt()?.exited(0)?.saying(&["Interrupting the upgrade"])?;
        let mut console = scenario.start_refit(&["ui"])?;
        browser.go_to(&console.wait_for_first_result()?)?;
        browser.await_text("#state", "paused")?;
        browser.click("[data-action=resume]")?;
        browser.await_text_within(LONG, "#runs", &format!("Upgraded to {NEW}"))?;
        browser.await_text("#state", "completed")?;
        photograph("lab-completed")?;
        assert_upgraded(lab, &baseline, prober)
    })
}
