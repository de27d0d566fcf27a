//! etcd on hosts of its own.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Context, Result};
use refit_lab::{Lab, NEW, Node, OLD, Outcome, Run, Scenario, Shape, Workload, wait_until};
use serde_json::Value;

use crate::restores::inventory;
use crate::way_back::{self, CONFIRM, Earlier, Later, PATIENCE};
use crate::{backups, scenario, verdict};

#[test]
#[ignore = "boots a lab"]
fn etcd_by_itself() -> Result<()> {
    scenario("etcd_by_itself", Shape { control_planes: 0, workers: 0 }.with_external_etcd("3.2.21"), |scenario| {
        let (lab, hosts) = (&scenario.lab, scenario.lab.etcd_hosts()?);
        refusals_stop_no_member(scenario, &hosts)?;
        a_member_that_fails_goes_back(scenario, &hosts)?;

        let (leader, stop) = (leader(lab, &hosts)?, AtomicBool::new(false));
        let (upgrade, acknowledged) = thread::scope(|scope| {
            let writer = scope.spawn(|| write_until(lab, &hosts, &stop));
            let upgrade = upgrade_with_one_kill(scenario);
            stop.store(true, Ordering::Relaxed);
            (upgrade, writer.join())
        });
        let (said, acknowledged) = (upgrade?.said, acknowledged.ok().context("the writer panicked")??);
        let notices: Vec<_> = said.lines().filter_map(|line| line.split_once("point of no return: ")).collect();
        assert!(
            notices.len() == 3 && notices[0].1.starts_with(&leader),
            "{leader} led, and the notices are {notices:?}"
        );
        assert!(acknowledged.len() > 100, "only {} writes got through", acknowledged.len());
        for host in &hosts {
            assert_eq!(status(lab, host)?["version"], "3.5.16");
            assert_eq!(acknowledged.difference(&keys(lab, host)?).count(), 0, "writes are lost on {}", host.name);
        }
        eprintln!("{} acknowledged writes, none lost", acknowledged.len());
        upgrade_to(scenario, "3.5")?.exited(0)?.saying(&["nothing to do"])?;
        scenario.refit(&["etcd", "defrag", &inventory(lab)])?.exited(0)?.saying(&["Defragmented 3 members"])?;

        only_a_restore_goes_down(scenario, &hosts)
    })
}

fn refusals_stop_no_member(scenario: &Scenario, hosts: &[Node; 3]) -> Result<()> {
    let before = [starts(&hosts[0])?, starts(&hosts[1])?];
    hosts[2].ssh("systemctl stop etcd")?;
    upgrade_to(scenario, "3.5")?.exited(1)?.saying(&["etcd on e3 does not answer", "nothing was changed"])?;
    hosts[2].ssh("systemctl start etcd")?;
    wait_for_health(&scenario.lab, hosts)?;

    hosts[1]
        .ssh("sed -i 's/--trusted-ca-file/--ca-file/' /etc/systemd/system/etcd.service && systemctl daemon-reload")?;
    upgrade_to(scenario, "3.5")?.exited(1)?.saying(&["e2", "v3.4.16 does not start with --ca-file"])?;
    hosts[1]
        .ssh("sed -i 's/--ca-file/--trusted-ca-file/' /etc/systemd/system/etcd.service && systemctl daemon-reload")?;
    assert_eq!([starts(&hosts[0])?, starts(&hosts[1])?], before);
    Ok(())
}

fn a_member_that_fails_goes_back(scenario: &Scenario, hosts: &[Node; 3]) -> Result<()> {
    let drop_in = "/etc/systemd/system/etcd.service.d/picky.conf";
    let only_old = r#"[Service]\nExecStartPre=/bin/sh -c "/usr/local/bin/etcd --version | grep -q 3.2.21"\n"#;
    for host in hosts {
        host.ssh(&format!("printf '{only_old}' | install -D -m 644 /dev/stdin {drop_in} && systemctl daemon-reload"))?;
    }
    upgrade_to(scenario, "3.3")?.exited(1)?.saying(&["failed its step, and has undone it"])?;
    wait_for_health(&scenario.lab, hosts)?;
    for host in hosts {
        assert_eq!(status(&scenario.lab, host)?["version"], "3.2.21");
        host.ssh(&format!("rm {drop_in} && systemctl daemon-reload"))?;
    }
    Ok(())
}

fn upgrade_with_one_kill(scenario: &Scenario) -> Result<Outcome> {
    let mut first = scenario.start_refit(&upgrade_args(&scenario.lab, "3.5"))?;
    first.wait_for_line(&["restart etcd.service"])?;
    first.kill()?;
    upgrade_to(scenario, "3.5")?.exited(0)
}

fn only_a_restore_goes_down(scenario: &Scenario, hosts: &[Node; 3]) -> Result<()> {
    let (lab, before) = (&scenario.lab, hosts.iter().map(starts).collect::<Result<Vec<_>>>()?);
    upgrade_to(scenario, "3.4.16")?.exited(1)?.saying(&["older", "refit etcd restore BACKUP --with-etcd v3.4.16"])?;
    assert_eq!(hosts.iter().map(starts).collect::<Result<Vec<_>>>()?, before);

    lab.etcdctl(hosts)?.args(["put", "key-too-late", ""]).text()?;
    let snapshots = backups::snapshots(lab)?;
    let is_last_of_old = |path: &&Path| path.to_string_lossy().ends_with("before-etcd-v3.5.16");
    let backup = snapshots.iter().filter_map(|it| it.parent()).find(is_last_of_old).context("no backup of 3.4")?;
    hosts[0].ssh("systemctl stop etcd && rm -r /var/lib/etcd")?;
    let args = [
        "etcd",
        "restore",
        &backup.display().to_string(),
        "--with-etcd=3.4",
        "--confirm-restore=etcd",
        &inventory(lab),
        &artifacts(lab),
    ];
    scenario.refit(&args)?.exited(0)?.saying(&["cannot raise its revision"])?;
    for host in hosts {
        let keys = keys(lab, host)?;
        assert_eq!(status(lab, host)?["version"], "3.4.16");
        assert!(keys.len() > 50 && !keys.contains("key-too-late"), "on {}", host.name);
        assert_eq!(host.ssh("find /var/lib/etcd ! -user etcd")?, "");
    }
    Ok(())
}

#[test]
#[ignore = "boots a lab"]
fn kubeadm_with_external_etcd() -> Result<()> {
    scenario(
        "kubeadm_with_external_etcd",
        Shape { control_planes: 1, workers: 0 }.with_external_etcd("3.5.16"),
        |scenario| {
            let (lab, hosts) = (&scenario.lab, scenario.lab.etcd_hosts()?);
            let (workload, earlier) = (Workload::deploy(lab)?, Earlier::take(lab)?);
            // The API server has not been told of this one.
            hosts[2].ssh("systemctl stop etcd")?;
            scenario.refit(&lab.upgrade_args())?.exited(1)?.saying(&["etcd-unhealthy", "10.99.0.33:2379"])?;
            hosts[2].ssh("systemctl start etcd")?;
            wait_for_health(lab, &hosts)?;

            let before = hosts.iter().map(starts).collect::<Result<Vec<_>>>()?;
            scenario
                .refit(&[lab.upgrade_args(), vec!["--dry-run".to_owned()]].concat())?
                .exited(0)?
                .saying(&["3 members", "external"])?;
            scenario.start_refit(&lab.upgrade_args())?.finish()?.exited(0)?;
            verdict::assert_all_at(lab, NEW)?;
            assert_eq!(hosts.iter().map(starts).collect::<Result<Vec<_>>>()?, before);
            backups::assert_restorable(backups::snapshots(lab)?.first().context("the upgrade left no backup")?)?;

            let later = Later::write(lab)?;
            scenario.start_refit(&["rollback", CONFIRM])?.finish()?.exited(0)?;
            way_back::assert_restored(lab, OLD, &earlier, &later)?;
            way_back::assert_serving(&workload)
        },
    )
}

fn upgrade_to(scenario: &Scenario, version: &str) -> Result<Outcome> {
    scenario.start_refit(&upgrade_args(&scenario.lab, version))?.finish()
}

fn upgrade_args(lab: &Lab, version: &str) -> Vec<String> {
    let backups = format!("--backup-to={}", lab.backups().display());
    ["etcd", "upgrade", "--yes", "--settle=2s", "--to", version, &inventory(lab), &artifacts(lab), &backups]
        .map(String::from)
        .into()
}

fn artifacts(lab: &Lab) -> String {
    format!("--artifacts={}", lab.run_dir().join("etcd-releases").display())
}

/// Returns the keys whose writes were acknowledged.
fn write_until(lab: &Lab, hosts: &[Node], stop: &AtomicBool) -> Result<BTreeSet<String>> {
    let mut acknowledged = BTreeSet::new();
    for key in (0..).take_while(|_| !stop.load(Ordering::Relaxed)).map(|number| format!("key-{number}")) {
        if lab.etcdctl(hosts)?.args(["put", &key, "value"]).text().is_ok() {
            acknowledged.insert(key);
        }
    }
    Ok(acknowledged)
}

fn keys(lab: &Lab, host: &Node) -> Result<BTreeSet<String>> {
    let listing = lab.etcdctl(std::slice::from_ref(host))?.args(["get", "key-", "--prefix", "--keys-only"]).text()?;
    Ok(listing.split_whitespace().map(String::from).collect())
}

fn status(lab: &Lab, host: &Node) -> Result<Value> {
    let text = lab.etcdctl(std::slice::from_ref(host))?.args(["endpoint", "status", "-w", "json"]).text()?;
    Ok(serde_json::from_str::<Value>(&text)?[0]["Status"].take())
}

fn leader(lab: &Lab, hosts: &[Node]) -> Result<String> {
    let leads = |host: &&Node| status(lab, host).is_ok_and(|status| status["leader"] == status["header"]["member_id"]);
    Ok(hosts.iter().find(leads).context("no member leads")?.name.clone())
}

fn wait_for_health(lab: &Lab, hosts: &[Node]) -> Result<()> {
    wait_until("all members", PATIENCE, || Ok(hosts.iter().all(|host| keys(lab, host).is_ok())))
}

fn starts(host: &Node) -> Result<String> {
    host.ssh("systemctl show --property=InvocationID etcd")
}
