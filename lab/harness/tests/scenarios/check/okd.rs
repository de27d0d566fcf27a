//! The lab as a stand-in for OKD: its ClusterVersion, the paths of its etcd's keys, and a node's MachineConfig.

use std::time::Duration;

use anyhow::{Context, Result};
use refit_lab::wait_for;
use serde_json::json;

use super::{Checker, graded};
use crate::backups;

const ETCD_KEYS: &str = "set -e
    mkdir -p /etc/kubernetes/static-pod-resources/etcd-certs; cd /etc/kubernetes/static-pod-resources/etcd-certs
    install -D /etc/kubernetes/pki/etcd/ca.crt configmaps/etcd-all-bundles/server-ca-bundle.crt
    for it in crt key; do install -D /etc/kubernetes/pki/etcd/peer.$it secrets/etcd-all-certs/etcd-peer-cp1.$it; done";
/// As rpm-ostree's wrapper answers for a folder that it may not enter.
const WRAPPED_RPM: &str = r#"printf '#!/bin/sh\necho "error: file $2: Permission denied"; exit 1' >/usr/local/bin/rpm
    chmod 755 /usr/local/bin/rpm"#;

pub fn its_own_checks_run(checker: &Checker) -> Result<()> {
    let lab = &checker.scenario.lab;
    lab.create(include_str!("okd.yaml"))?;
    lab.kubectl(&["wait", "--for=condition=Established", "crd/clusterversions.config.openshift.io"])?;
    let status = json!({
        "history": [{"state": "Completed", "version": "4.20.0", "startedTime": "2026-01-01T00:00:00Z"}],
        "availableUpdates": [{"version": "4.20.1", "image": "lab.invalid/release@sha256:aa"}],
    });
    let version = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "status": status,
    });
    lab.create(&version.to_string())?;
    let config =
        json!({"spec": {"config": {"storage": {"files": [{"path": "/etc/rule", "contents": {"source": "data:,a"}}]}}}});
    for node in lab.nodes() {
        let folder = "/etc/machine-config-daemon";
        node.ssh(&format!("mkdir {folder} && echo '{config}' >{folder}/currentconfig && printf a >/etc/rule"))?;
    }
    lab.node("cp1")?.ssh(ETCD_KEYS)?;
    lab.node("w1")?.ssh("echo b >>/etc/rule")?;
    lab.node("w2")?.ssh(WRAPPED_RPM)?;

    let report = checker.check_for("4.20.1", &[])?;
    let expected = ["managed-file-drifted w1", "package-query-fails w2", "release-unsigned version"];
    assert_eq!(graded(&report, "blocker").0, expected);
    assert!(report["passed"].to_string().contains("backup-would-fail"), "no trial backup was taken");
    lab.node("w2")?.ssh("rm /usr/local/bin/rpm")?;
    it_is_backed_up_before_it_is_asked(checker)?;
    lab.kubectl(&["delete", "crd/clusterversions.config.openshift.io"]).map(drop)
}

fn it_is_backed_up_before_it_is_asked(checker: &Checker) -> Result<()> {
    let (lab, mut args) = (&checker.scenario.lab, checker.upgrade_args("4.20.1"));
    args.extend(["--waive=managed-file-drifted", "--waive=release-unsigned"].map(String::from));
    let (before, _refit) = (backups::snapshots(lab)?, checker.scenario.start_refit(&args)?);
    let request = || {
        lab.kubectl(&["get", "clusterversion.config.openshift.io/version", "--output=jsonpath={.spec.desiredUpdate}"])
    };
    let request =
        wait_for("the request", Duration::from_secs(180), || Ok(Some(request()?).filter(|it| !it.is_empty())))?;
    assert_eq!(request, r#"{"force":false,"image":"lab.invalid/release@sha256:aa","version":"4.20.1"}"#);
    let new = backups::snapshots(lab)?.into_iter().find(|it| !before.contains(it));
    backups::assert_restorable(&new.context("there is no backup")?)
}
