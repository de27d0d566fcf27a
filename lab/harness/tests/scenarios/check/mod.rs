//! `refit check --rehearse` on real nodes: each planted fault is found, and gone once its remedy is followed.

mod okd;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use refit_lab::{JumpHost, Lab, NEW, Run, Scenario, Shape, Workload, wait_until};
use serde_json::{Value, json};

use crate::footprint::Footprint;
use crate::worker_trouble::REMOVED_FLAG;
use crate::{backups, scenario};

const MANIFESTS: &str = "/etc/kubernetes/manifests";
const PATIENCE: Duration = Duration::from_secs(180);

/// From the lab's own etcd to an older one, by way of a snapshot. The pod sees `/var/lib/etcd`.
const RUN_OLD_ETCD: &str = r"set -e
    cd /var/lib/etcd
    ETCDCTL_API=3 ./etcdctl snapshot restore saved.db --data-dir=old --name=cp1 \
      --initial-cluster=cp1=https://10.99.0.11:2380 --initial-advertise-peer-urls=https://10.99.0.11:2380
    sed -e 's|^    - etcd$|    - /var/lib/etcd/etcd|; s|--data-dir=.*|&/old|; /--experimental-/d' \
      -e 's#path: /\(livez\|readyz\)#path: /health#' /etc/kubernetes/manifests/etcd.yaml >/etc/kubernetes/etcd.yaml
    mv /etc/kubernetes/etcd.yaml /etc/kubernetes/manifests/";

#[test]
#[ignore = "boots a lab"]
fn check_finds_planted_faults() -> Result<()> {
    scenario("check_finds_planted_faults", Shape::THREE_NODES, |scenario| {
        let lab = &scenario.lab;
        Workload::deploy(lab)?;
        let checker = Checker::new(scenario)?;
        let healthy = checker.check(&[])?;
        assert_eq!(healthy["verdict"], "ready");
        for rule in ["backup-would-fail", "hand-edit-lost", "image-unavailable", "etcd-unhealthy"] {
            assert!(healthy["passed"].as_array().context("no rules")?.contains(&json!(rule)), "{rule} has not passed");
        }
        warnings_name_an_edit_and_a_certificate(&checker)?;

        JumpHost::add_to(lab)?.serve_and_install_packages()?;
        faults_are_found_and_mended(&checker)?;
        okd::its_own_checks_run(&checker)?;
        an_older_etcd_is_refused(&checker)
    })
}

struct Checker<'a> {
    scenario: &'a Scenario,
    /// The lab's, as links that may be removed.
    artifacts: PathBuf,
}

impl<'a> Checker<'a> {
    fn new(scenario: &'a Scenario) -> Result<Self> {
        let artifacts = scenario.lab.run_dir().join("own-artifacts");
        Command::new("cp").arg("-al").arg(scenario.lab.artifacts()).arg(&artifacts).run()?;
        Ok(Self { scenario, artifacts })
    }

    fn upgrade_args(&self, version: &str) -> Vec<String> {
        self.scenario.lab.upgrade_args_with(version, &self.scenario.lab.inventory(), &self.artifacts)
    }

    fn check(&self, more: &[&str]) -> Result<Value> {
        self.check_for(NEW, more)
    }

    /// Also holds it to leaving nothing behind.
    fn check_for(&self, version: &str, more: &[&str]) -> Result<Value> {
        let (lab, given) = (&self.scenario.lab, self.upgrade_args(version));
        let options = given.iter().map(String::as_str).filter(|word| !matches!(*word, "upgrade" | "--yes"));
        let args: Vec<_> =
            ["check", "--rehearse", "--output=json"].into_iter().chain(options).chain(more.to_vec()).collect();
        let before = (Footprint::take(lab)?, backups::files_below(&lab.backups())?);
        let outcome = self.scenario.refit(&args)?;
        assert_eq!((Footprint::take(lab)?, backups::files_below(&lab.backups())?), before);
        for node in lab.nodes() {
            assert_eq!(node.ssh("find /tmp /var/tmp /var/lib /usr/bin /etc -maxdepth 3 -name '*refit*'")?, "");
        }
        let report: Value = serde_json::from_str(&outcome.stdout)?;
        outcome.exited((report["verdict"] == "blocked").into())?;
        Ok(report)
    }

    /// Runs the command of one of its remedies as printed: kubectl's here, and any other on the node.
    fn follow(&self, finding: &Value, remedy: usize) -> Result<()> {
        let (lab, command) = (&self.scenario.lab, finding["remedies"][remedy]["command"].as_str());
        match command.with_context(|| format!("no command in {finding}"))? {
            command if command.starts_with("kubectl ") => lab.command(Path::new("sh"))?.args(["-c", command]).run(),
            command => lab.node(finding["subject"]["name"].as_str().unwrap_or_default())?.ssh(command).map(drop),
        }
    }
}

/// By `rule subject`, sorted.
fn graded<'a>(report: &'a Value, severity: &str) -> (Vec<String>, Vec<&'a Value>) {
    let findings = report["findings"].as_array().into_iter().flatten().filter(|it| it["severity"] == severity);
    let mut named: Vec<_> =
        findings.map(|it| (format!("{} {}", it["rule"], it["subject"]["name"]).replace('"', ""), it)).collect();
    named.sort_by(|a, b| a.0.cmp(&b.0));
    named.into_iter().unzip()
}

/// Neither takes effect while it is there: the kubelet is not restarted, and the scheduler has read its key.
fn warnings_name_an_edit_and_a_certificate(checker: &Checker) -> Result<()> {
    let lab = &checker.scenario.lab;
    let (cp1, w1) = (lab.node("cp1")?, lab.node("w1")?);
    w1.ssh("echo 'maxPods: 99' >>/var/lib/kubelet/config.yaml")?;
    cp1.ssh(
        "set -e; cd /etc/kubernetes; cp scheduler.conf /root
        printf 'apiVersion: kubeadm.k8s.io/v1beta4\\nkind: ClusterConfiguration\\ncertificateValidityPeriod: 1s\\n' >/root/c
        kubeadm certs renew scheduler.conf --config=/root/c",
    )?;
    let report = checker.check(&[])?;
    let (names, findings) = graded(&report, "warning");
    assert_eq!(names, ["hand-edit-lost w1"]);
    assert!(findings[0]["summary"].to_string().ends_with(": maxPods\""), "{}", findings[0]);
    assert_eq!(graded(&report, "blocker").0, ["certificate-expires cp1"]);
    w1.ssh("sed -i /^maxPods/d /var/lib/kubelet/config.yaml")?;
    cp1.ssh("mv /root/scheduler.conf /etc/kubernetes").map(drop)
}

fn plant(lab: &Lab) -> Result<()> {
    let read_only = |folder: &str| format!("mount --bind {folder} {folder} && mount -o remount,ro,bind {folder}");
    lab.node("w1")?.ssh(&read_only("/usr"))?;
    lab.node("w2")?.ssh(&read_only("/etc/kubernetes"))?;
    lab.node("w2")?.ssh(&format!("echo 'KUBELET_EXTRA_ARGS=\"--v=1 {REMOVED_FLAG}=true\"' >/etc/default/kubelet"))?;
    lab.node("cp1")?.ssh(&format!(
        "set -e; cp {MANIFESTS}/kube-scheduler.yaml {MANIFESTS}/kube-scheduler.yaml.bak
        sed 's/name: kube-scheduler/name: kube-vip/; s/- kube-scheduler/- absent/' {MANIFESTS}/kube-scheduler.yaml |
          sed '/^    ports:/,/protocol/d; s/component: kube-scheduler/component: kube-vip/' >{MANIFESTS}/kube-vip.yaml
        mkdir -p /etc/kubernetes/tmp; mount -t tmpfs -o size=300m full /etc/kubernetes/tmp
        fallocate --length 300m /etc/kubernetes/tmp/old-backup"
    ))?;
    lab.create(include_str!("planted.yaml"))?;
    lab.kubectl(&["wait", "--for=condition=Available", "deployment/db", "deployment/guard", "--timeout=180s"])?;
    lab.kubectl(&["wait", "--for=jsonpath={.status.currentHealthy}=1", "pdb/keep-db", "--timeout=180s"])?;
    lab.create(include_str!("webhook.yaml"))
}

fn faults_are_found_and_mended(checker: &Checker) -> Result<()> {
    let (scenario, lab) = (checker.scenario, &checker.scenario.lab);
    plant(lab)?;
    let image = Path::new(NEW).join("images/kube-scheduler.tar");
    fs::remove_file(checker.artifacts.join(&image))?;

    let report = checker.check(&[])?;
    let (names, findings) = graded(&report, "blocker");
    let expected = [
        "budget-never-allows keep-db",
        "disk-nearly-full cp1",
        "host-not-writable w1",
        "host-not-writable w2",
        "image-unavailable cp1",
        "kubelet-flag-removed w2",
        "manifest-duplicated cp1",
        "webhook-loses-backend guard",
    ];
    assert_eq!(names, expected);
    let [budget, disk, usr, config, _, flag, stray, webhook] = findings[..] else { unreachable!() };

    let upgrade = || scenario.refit(&checker.upgrade_args(NEW))?.exited(1);
    upgrade()?.saying(&["budget-never-allows", "webhook-loses-backend"])?;
    checker.follow(budget, 0)?;
    // Its first remedy needs a backend that answers, and this one does not.
    checker.follow(webhook, 1)?;
    lab.kubectl(&["wait", "--for=jsonpath={.status.disruptionsAllowed}=1", "pdb/keep-db", "--timeout=180s"])?;
    upgrade()?.saying(&["/usr is mounted read-only", "kube-scheduler.yaml.bak", "lab.invalid/kube-scheduler:v1.34"])?;
    assert!(Footprint::take(lab)?.is_pristine());

    [disk, usr, config, flag, stray].into_iter().try_for_each(|finding| checker.follow(finding, 0))?;
    lab.node("cp1")?.ssh("rm /etc/kubernetes/tmp/old-backup")?;
    fs::hard_link(lab.artifacts().join(&image), checker.artifacts.join(&image))?;
    assert_eq!(graded(&checker.check(&[])?, "blocker").0, [""; 0]);
    Ok(())
}

fn an_older_etcd_is_refused(checker: &Checker) -> Result<()> {
    let (scenario, lab) = (checker.scenario, &checker.scenario.lab);
    let (cp1, old) = (lab.node("cp1")?, refit_lab::programs("etcd=3.3.11", &["etcd", "etcdctl"])?);
    let config = lab.kubectl(&["get", "--namespace=kube-system", "configmap/kubeadm-config", "--output=yaml"])?;
    lab.kubectl(&["delete", "--namespace=kube-system", "configmap/kubeadm-config"])?;
    lab.create(&config.replace("3.5.16-0", "3.2.21"))?;

    let reach = [("--inventory", lab.inventory()), ("--backup-to", lab.backups())];
    let reach = reach.map(|(flag, path)| format!("{flag}={}", path.display()));
    scenario.refit(&["etcd", "backup", &reach[0], &reach[1]])?.exited(0)?;
    let snapshot = backups::snapshots(lab)?.pop().context("no backup")?;
    for (from, name) in [(snapshot, "saved.db"), (old.join("etcd"), "etcd"), (old.join("etcdctl"), "etcdctl")] {
        fs::copy(from, cp1.var().join("lib/etcd").join(name))?;
    }
    cp1.ssh(RUN_OLD_ETCD)?;
    wait_until("etcd 3.3", PATIENCE, || Ok(scenario.refit(&["etcd", "status", &reach[0]])?.said.contains("3.3.11")))?;
    // It has seen later revisions than the snapshot has.
    cp1.ssh("pkill -KILL kube-apiserver")?;
    wait_until("the API", PATIENCE, || Ok(lab.kubectl(&["get", "--raw=/readyz"]).is_ok()))?;

    let report = checker.check(&[])?;
    let (names, findings) = graded(&report, "blocker");
    assert!(names.contains(&"etcd-downgrade version".to_owned()), "{names:?}");
    assert!(findings.iter().any(|it| it["remedies"][0]["text"].to_string().contains("--keep-etcd")));
    assert_eq!(graded(&checker.check(&["--keep-etcd"])?, "blocker").0, [""; 0]);
    Ok(())
}
