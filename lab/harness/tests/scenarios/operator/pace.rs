//! The operator takes two minors: first the control plane alone, and later the workers behind a canary.

use std::fs;

use anyhow::Result;
use refit_lab::{NEW, OLD, Operator, Prober, Shape, Webhook, Workload};
use serde_json::json;

use crate::scenario;
use crate::two_minors::FIRST;
use crate::verdict::{self, kubelets_of};

const VERSION: &str = "clusterversion/version";

#[test]
#[ignore = "boots a lab"]
fn operator_paces_two_minors() -> Result<()> {
    scenario("operator_paces_two_minors", Shape::THREE_NODES.starting_at(FIRST), |scenario| {
        let (lab, webhook) = (&scenario.lab, Webhook::start()?);
        let (_httpd, artifacts) = super::serve_artifacts(lab)?;
        for image in fs::read_dir(lab.artifacts().join(OLD).join("images"))? {
            lab.import_image(&image?.path())?;
        }
        lab.kubectl(&["create", "namespace", "system-upgrade"])?;
        let url = format!("--from-literal=url={}", webhook.url);
        Operator::of(lab).kubectl(&["create", "secret", "generic", "refit-webhook", &url])?;
        let workload = Workload::deploy(lab)?;
        let install = |flags: &[&str]| Operator::install(lab, scenario.binary(), &[&[&*artifacts], flags].concat());
        let operator = install(&[&format!("--through={OLD}"), "--control-plane-only"])?;
        let prober = Prober::start(&workload)?;
        let hear = |event: &str| {
            let heard = operator.wait_for(&format!("the webhook to hear `{event}`"), || Ok(webhook.take()))?;
            assert_eq!([&heard["event"], &heard["to"]], [event, NEW], "{heard}");
            anyhow::Ok(())
        };

        let wish = json!({"spec": {"desiredUpdate": {"version": NEW}}}).to_string();
        lab.kubectl(&["patch", VERSION, "--type=merge", "--patch", &wish])?;
        hear("started")?;
        operator.wait_for("the first hop", || Ok(kubelets_of(lab).ok().filter(|it| it.starts_with(OLD))))?;
        hear("completed")?;
        operator.await_condition(VERSION, &format!("Idle: the upgrade to {NEW} has ended without w1, w2"))?;
        assert_eq!(kubelets_of(lab)?, format!("{NEW} {FIRST} {FIRST}"));

        lab.kubectl(&["label", "node", "w2", "wave=1"])?;
        let (leader, _) = operator.leader()?;
        install(&["--order-by=wave", "--soak=45s"])?;
        operator.wait_for("the new flags", || Ok(operator.leader().ok().filter(|(now, _)| *now != leader)))?;
        lab.kubectl(&["annotate", VERSION, "refit.dev/retry=now"])?;
        hear("started")?;
        operator.await_condition(VERSION, "the canaries soak until")?;
        assert_eq!(kubelets_of(lab)?, format!("{NEW} {FIRST} {NEW}"));
        hear("completed")?;

        verdict::assert_budget_kept(prober)?;
        verdict::assert_all_at(lab, NEW)?;
        assert_eq!(verdict::cordoned_nodes(lab)?, [""; 0]);
        Ok(())
    })
}
