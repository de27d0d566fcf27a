//! `refit ui` and `-o html` in real Chromium. Screenshots go to `target/tmp/screenshots`.
#![allow(clippy::unwrap_used)]

mod live;
mod saved;

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
    time::Duration,
};

use refit_lab::{Browser, Tethered, wait_for};
use refit_model::{
    Version,
    goal::{Goal, Release},
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Each part would show if it were taken for anything but text.
const MARKUP: &str = r#"</script></noscript><img src=x onerror="document.title='run'"><b>bold</b> &amp; {{script}}"#;

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn refit(&self, args: &str) -> Command {
        let mut refit = Command::new(env!("CARGO_BIN_EXE_refit"));
        let in_home = |word: &str| word.replace('~', self.0.path().to_str().unwrap());
        refit.args(args.split(' ').map(in_home)).env_clear().env("HOME", self.0.path());
        refit
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Saves what the command prints. Returns its exit code, and the file's URL.
    fn page(&self, args: &str) -> (i32, String) {
        let output = self.refit(&format!("{args} -o html")).output().unwrap();
        assert!(output.stdout.starts_with(b"<!doctype html>"), "{}", String::from_utf8_lossy(&output.stderr));
        let name = format!("{}.html", args.split(' ').next().unwrap());
        self.write(&name, output.stdout);
        (output.status.code().unwrap(), format!("file://{}/{name}", self.0.path().display()))
    }

    /// With the address that it prints.
    fn console(&self, args: &str) -> (Tethered, String) {
        let log = self.0.path().join("console.log");
        let console = Tethered::spawn(&self.refit(&format!("ui {args}")), File::create(&log).unwrap()).unwrap();
        let printed = || {
            Ok(fs::read_to_string(&log)?
                .split_inclusive('\n')
                .find(|it| it.starts_with("http") && it.ends_with('\n'))
                .map(|it| it.trim().to_owned()))
        };
        let url = wait_for("its address", Duration::from_secs(120), printed);
        (console, url.unwrap_or_else(|_| panic!("{}", fs::read_to_string(&log).unwrap())))
    }
}

fn node(name: &str, role: &str, kubelet: &str) -> Value {
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let mut info = json!({"kubeletVersion": kubelet, "architecture": "amd64", "operatingSystem": "linux"});
    for required in
        "machineID systemUUID bootID kernelVersion osImage containerRuntimeVersion kubeProxyVersion".split(' ')
    {
        info[required] = "".into();
    }
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {format!("node-role.kubernetes.io/{role}"): "true"}},
        "status": {"conditions": [ready], "nodeInfo": info},
    })
}

fn goal() -> Goal {
    let target = Release::without_artifacts(Version::new(1, 34, 3));
    Goal::new(Version::new(1, 33, 4), vec![target], Vec::new(), "2026-01-02T10:00:00Z".parse().unwrap())
}

/// The status of a ClusterVersion whose upgrade is unfinished.
fn under_way() -> Value {
    let upgrades = json!([{"version": "v1.34.3", "state": "Partial", "startedTime": "2026-01-02T10:00:00Z"}]);
    json!({"refit": {"format": 1, "goal": goal(), "upgrades": upgrades}})
}

fn ledger(progress: Value, failures: Value) -> Value {
    let mut ledger = json!(refit_model::ledger::Ledger { goal: goal().id, ..Default::default() });
    (ledger["progress"], ledger["failures"]) = (progress, failures);
    let metadata = json!({"name": "refit-ledger", "namespace": "kube-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ledger.json": ledger.to_string()}})
}

fn slot(node: &str, phase: &str, second: u8, activity: &str) -> Value {
    let (since, waiting) = (format!("2026-01-02T10:30:{second:02}Z"), json!({"reason": "step", "activity": activity}));
    json!({"node": node, "rollout": "v1.34.3/workers", "phase": phase, "since": since, "waiting": waiting})
}

fn assert_nothing_ran_or_was_fetched(browser: &Browser) {
    let elements = "document.querySelectorAll('img, b').length";
    let foreign = "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin)).length";
    assert_eq!(
        browser.eval(&format!("[{elements}, {foreign}, document.title == 'run']")).unwrap(),
        json!([0, 0, false])
    );
    assert_eq!(browser.complaints().unwrap(), [""; 0]);
}

fn photograph(browser: &Browser, name: &str) {
    browser.save_screenshot(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("screenshots/{name}.png"))).unwrap();
}
