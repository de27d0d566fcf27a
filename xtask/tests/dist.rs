//! What `cargo xtask dist` packs, in the hands of the real tar, bash, helm, krew, kubectl, promtool and actionlint.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use refit_lab::{Dist, Run, programs, repository, script, tools};
use serde_json::{Value, json};

const XTASK: &str = env!("CARGO_BIN_EXE_xtask");

fn refit() -> PathBuf {
    let refit = Path::new(XTASK).with_file_name("refit");
    assert!(refit.exists(), "this test packs the binary that `cargo test --workspace` builds");
    refit
}

#[test]
fn a_release_is_whole_and_installs_in_each_way() {
    let dist = Dist::pack(Path::new(XTASK), &refit()).unwrap();
    let checked = Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(dist.file("")).text().unwrap();
    assert_eq!(checked.lines().count(), 5, "{checked}");
    the_archive_has_completions_and_man_pages(&dist);
    krew_makes_it_a_plugin(&dist);
    the_chart_has_what_refit_install_applies(&dist);
}

fn the_archive_has_completions_and_man_pages(dist: &Dist) {
    let folder = tempfile::tempdir().unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--strip-components=1", "-xf"]).arg(dist.own(".tar.gz")).current_dir(&folder).run().unwrap();
    let script = r#"./refit --version && . completions/refit.bash
        COMP_WORDS=(refit upgrade --max-un) COMP_CWORD=2 && _refit refit --max-un upgrade && echo "${COMPREPLY[@]}""#;
    let said = Command::new("bash").args(["-c", script]).current_dir(&folder).text().unwrap();
    assert_eq!(said, format!("refit {}\n--max-unavailable", Dist::VERSION));
    let page = fs::read_to_string(folder.path().join("man/man1/refit-etcd-restore.1")).unwrap();
    assert!(page.contains("refit etcd restore snapshot.db") && !folder.path().join("man/man1/refit-host.1").exists());
}

fn krew_makes_it_a_plugin(dist: &Dist) {
    let (home, krew) = (tempfile::tempdir().unwrap(), programs("kubectl-krew=0.5.0", &["kubectl-krew"]).unwrap());
    // krew wants an index, which it would otherwise fetch.
    Command::new("git").args(["init", "--quiet"]).arg(home.path().join("index/default")).run().unwrap();
    let path = format!("{}:{}/bin:/usr/bin:/bin", krew.display(), home.path().display());
    let kubectl = || {
        let mut kubectl = Command::new(&tools().unwrap().kubectl);
        kubectl.env("PATH", &path).env("KREW_ROOT", home.path()).env("KREW_NO_UPGRADE_CHECK", "1");
        kubectl
    };
    let mut install = kubectl();
    install
        .args(["krew", "install", "--manifest"])
        .arg(dist.file("refit.yaml"))
        .arg("--archive")
        .arg(dist.own(".tar.gz"));
    install.text().unwrap();

    let help = kubectl().args(["refit", "why", "--help"]).text().unwrap();
    assert!(help.contains("Usage: kubectl refit why"), "{help}");
    let case = repository().join("crates/world/dumps/tests/cases/one-worker-cordoned-overnight/evidence");
    let why = kubectl().args(["refit", "why"]).arg(case).output().unwrap();
    assert!(why.status.code() == Some(1) && why.stdout.starts_with(b"Stuck."), "{why:?}");
}

fn the_chart_has_what_refit_install_applies(dist: &Dist) {
    let helm = |verb: &str, values: Value| {
        let mut helm = Command::new(Dist::helm().unwrap());
        helm.args(verb.split(' ')).arg(dist.chart()).args(["--namespace=ops", "--values=-"]).feed(&values.to_string())
    };
    let rendered =
        |values| by_name(serde_saphyr::from_multiple(&helm("template --include-crds", values).unwrap()).unwrap());
    let installed = |flags: &str| {
        let mut install = Command::new(refit());
        install.args(["install", "--dry-run", "--output=json", "--namespace=ops"]).args(flags.split(' '));
        let mut list: Value = serde_json::from_str(&install.text().unwrap()).unwrap();
        by_name(serde_json::from_value(list["items"].take()).unwrap())
    };
    helm("lint --strict", json!({})).unwrap();
    helm("template --api-versions=config.openshift.io/v1/ClusterVersion", json!({})).unwrap_err();
    assert_eq!(rendered(json!({})), installed(&format!("--image={}:{}", Dist::IMAGE, Dist::VERSION)));
    let image = json!({"repository": "a.invalid/b", "tag": "7", "pullSecrets": ["one", "two"]});
    assert_eq!(
        rendered(json!({"image": image, "replicas": 2, "flags": ["--by-zone"], "releases": {"apply": true}})),
        installed(
            "--image=a.invalid/b:7 --image-pull-secret=one --image-pull-secret=two --replicas=2 --apply-releases -- --by-zone"
        )
    );

    let key = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
    let more =
        rendered(json!({"monitoring": {"enabled": true}, "releases": {"keys": [key]}, "createJobsAccount": false}));
    let alerts: Value = serde_saphyr::from_str(&fs::read_to_string(dist.file("refit-alerts.yaml")).unwrap()).unwrap();
    assert_eq!(more["PrometheusRule ops/refit"]["spec"], alerts);
    assert_eq!(more["ConfigMap ops/release-keys"]["data"], json!({"key-1.pub": key}));
    assert!(!more.contains_key("ServiceAccount ops/system-upgrade"));
    for (values, cause) in [
        (json!({"flags": ["--artifacts=https://a:b@c"]}), "secret"),
        (json!({"flags": ["--backup-to", "/work"]}), "no lasting folder"),
        (json!({"flags": ["--artifacts=/srv/k8s"]}), "none of your files"),
        (json!({"flags": ["--config=refit.yaml"]}), "neither your files"),
        (json!({"flags": ["-ihosts.ini"]}), "neither your files"),
        (json!({"flags": ["--node-binary", "arm64=refit"]}), "neither your files"),
        (json!({"replica": 2}), "replica"),
    ] {
        assert!(helm("template", values).unwrap_err().to_string().contains(cause));
    }
}

/// Without the namespace and the label of the manager, which are Helm's own.
fn by_name(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let named = objects.into_iter().filter(|it| it["kind"] != "Namespace").map(|mut object| {
        object["metadata"]["labels"]["app.kubernetes.io/managed-by"].take();
        let [kind, namespace, name] = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
            .map(|it| it.as_str().unwrap_or_default().to_owned());
        (format!("{kind} {namespace}/{name}"), object)
    });
    named.collect()
}

#[test]
fn a_folder_with_other_files_is_left_alone() {
    let (folder, nothing) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("refit.yaml"), "to: v1.34.3").unwrap();
    let mut dist = Command::new(XTASK);
    let refusal =
        dist.args(["dist", "--into"]).arg(folder.path()).arg("--programs").arg(nothing.path()).text().unwrap_err();
    assert!(refusal.to_string().contains("other files") && folder.path().join("refit.yaml").exists(), "{refusal}");
}

#[test]
fn a_run_that_fails_leaves_the_earlier_release() {
    let (folder, nothing) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("refit.yaml"), "").unwrap();
    fs::write(folder.path().join("SHA256SUMS"), "0  refit.yaml\n").unwrap();
    let mut dist = Command::new(XTASK);
    let error =
        dist.args(["dist", "--into"]).arg(folder.path()).arg("--programs").arg(nothing.path()).text().unwrap_err();
    assert!(error.to_string().contains("does the packing") && folder.path().join("refit.yaml").exists(), "{error}");
}

#[test]
fn each_alert_fires_when_it_should() {
    let promtool = script("debian-program.sh").unwrap().args(["prometheus", "promtool"]).text().unwrap();
    for args in [["check", "rules", "alerts.yaml"], ["test", "rules", "alerts.test.yaml"]] {
        Command::new(&promtool).args(args).current_dir(repository().join("deploy")).run().unwrap();
    }
    let [rules, tests] =
        ["alerts.yaml", "alerts.test.yaml"].map(|it| fs::read_to_string(repository().join("deploy").join(it)).unwrap());
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(tests.contains(alert), "{alert} has no test");
    }
}

#[test]
fn the_release_workflow_is_well_formed() {
    let actionlint = programs("actionlint=1.7.11", &["actionlint"]).unwrap().join("actionlint");
    Command::new(actionlint).arg(repository().join(".github/workflows/release.yaml")).run().unwrap();
}
