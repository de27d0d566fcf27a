//! Plans with real Jobs.

use std::fs;
use std::path::Path;

use anyhow::Result;
use refit_lab::{NEW, Node, Operator, Run, Shape, StandIn, Workload, repository, script};
use serde_json::json;

use crate::{scenario, verdict, way_back};

const CASE: &str = "crates/world/dumps/tests/cases/rke2-first-server-stays-cordoned/evidence/plans.yaml";
const PLANS: [&str; 3] = ["plan/rke2-server-cp", "plan/rke2-server-etcd", "plan/rke2-agent"];

#[test]
#[ignore = "boots a lab"]
fn operator_on_one_node() -> Result<()> {
    scenario("operator_on_one_node", Shape { control_planes: 1, workers: 0 }, |scenario| {
        let (lab, node) = (&scenario.lab, scenario.lab.node("cp1")?);
        let workload = Workload::deploy(lab)?;
        let (artifacts, backups) = (lab.artifacts().display().to_string(), lab.backups().display().to_string());
        let check =
            ["check", "--rehearse", "--to", NEW, "--via=pod", "--artifacts", &artifacts, "--backup-to", &backups];
        scenario
            .refit(&[&check[..], &["--pod-image=lab.invalid/none:1"]].concat())?
            .exited(1)?
            .saying(&["host-unreachable", "lab.invalid/none:1"])?;
        let said = scenario
            .refit(&[&check[..], &["--pod-image=lab.invalid/busybox:1", "-o=json"]].concat())?
            .exited(0)?
            .stdout;
        let passed = serde_json::from_str::<serde_json::Value>(&said)?["passed"].to_string();
        assert!(
            passed.contains("backup-would-fail")
                && passed.contains("step-would-fail")
                && !said.contains("refit-access"),
            "{said}"
        );
        assert!(!lab.kubectl(&["get", "pods", "--all-namespaces", "--output=name"])?.contains("refit-access"));

        let operator = Operator::install(lab, scenario.binary(), &[])?;
        let failing = "echo \"cp: cannot create regular file '/usr/bin/tool': Read-only file system\" >&2; exit 1";
        operator.plan("failing", failing, json!({"cordon": true}))?;
        let said = operator.await_condition("plan/failing", "JobFailed")?;
        assert!(said.contains("read-only-host"), "{said}");

        lab.kubectl(&["delete", "poddisruptionbudgets", "--all"])?;
        let boot = node.ssh("cat /proc/sys/kernel/random/boot_id")?;
        operator.plan("kernel", "echo once >>/var/runs; systemctl reboot; sleep 600", json!({"drain": {}}))?;
        operator.await_condition("plan/kernel", "Complete=True")?;
        assert_ne!(node.ssh("cat /proc/sys/kernel/random/boot_id")?, boot);
        assert_eq!((node.ssh("cat /var/runs")?.as_str(), verdict::cordoned_nodes(lab)?.len()), ("once", 0));
        way_back::assert_serving(&workload)?;

        scenario.refit(&["uninstall"])?.exited(0)?;
        assert!(!operator.kubectl(&["get", "pods", "--output=name"])?.contains("pod/refit"));
        Ok(())
    })
}

#[test]
#[ignore = "boots a lab"]
fn operator_runs_stock_plans() -> Result<()> {
    scenario("operator_runs_stock_plans", Shape { control_planes: 2, workers: 1 }, |scenario| {
        let (lab, rke2) = (&scenario.lab, StandIn::rke2(&scenario.lab)?);
        let (new, nodes) = (rke2.version(NEW), lab.nodes());
        for (node, role) in nodes.iter().zip(["server", "etcd", "agent"]) {
            rke2.convert(node, role, "/usr/local/bin/rke2")?;
            // What the real one would pull.
            let archives = fs::read_dir(rke2.releases().join(&new))?.flatten();
            for archive in archives.filter(|it| it.file_name().to_string_lossy().starts_with("rke2-images")) {
                fs::copy(archive.path(), node.var().join("lib/rancher/rke2/agent/images").join(archive.file_name()))?;
            }
            node.ssh("mount --bind /usr /usr && mount -o remount,bind,ro /usr")?;
        }
        lab.kubectl(&["label", "node", "cp2", "rke.cattle.io/etcd-role=true"])?;
        let operator = Operator::install(lab, scenario.binary(), &[])?;
        let assert_untouched = || -> Result<()> {
            assert_eq!(
                (verdict::cordoned_nodes(lab)?.len(), operator.kubectl(&["get", "jobs", "--output=name"])?.len()),
                (0, 0)
            );
            Ok(())
        };

        lab.create(&fs::read_to_string(repository().join(CASE))?.replace("v1.28.5+rke2r1", &new))?;
        for plan in PLANS {
            let said = operator.await_condition(plan, "Blocked: host-not-writable")?;
            assert!(said.contains("/usr/local/bin/rke2: /usr is mounted read-only"), "{said}");
        }
        assert_untouched()?;

        nodes.iter().try_for_each(|node| node.ssh("mount -o remount,bind,rw /usr").map(drop))?;
        operator.kubectl(&["annotate", "plans", "--all", "refit.dev/retry=1"])?;
        operator.await_condition(PLANS[0], "could not start on cp1, so that is left as it is")?;
        assert_untouched()?;

        lab.import_image(Path::new(&script("upgrade-image.sh")?.text()?))?;
        let tag = format!("rke2-upgrade:{NEW}-rke2r1");
        for node in nodes {
            node.ssh(&format!("ctr --namespace k8s.io images tag lab.invalid/{tag} docker.io/rancher/{tag}"))?;
        }
        PLANS.iter().try_for_each(|plan| operator.await_condition(plan, "Complete=True").map(drop))?;
        let time = |node: &Node| Ok(node.ssh("cat /var/upgraded")?.parse::<u64>()?);
        let times = nodes.iter().map(time).collect::<Result<Vec<_>>>()?;
        assert!(times.is_sorted(), "the server, the etcd node and the agent ran at {times:?}");
        assert_eq!((verdict::kubelets_of(lab)?, verdict::cordoned_nodes(lab)?.len()), ([&*new; 3].join(" "), 0));
        for server in lab.control_planes() {
            server.ssh(&format!("test $(stat -c %Y /var/lib/refit/backups/*/etcd.db | head -n 1) -le {}", times[0]))?;
        }
        Ok(())
    })
}
