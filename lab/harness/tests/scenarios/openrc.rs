//! Steps on a host with the real OpenRC. The service is made up, and its script has the shape of k3s's.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use refit_lab::{Run, script};
use serde_json::{Value, json};

const SERVICE: &str = r#"#!/sbin/openrc-run
supervisor=supervise-daemon
command="/usr/local/bin/made-up"
command_args="server
    >>/var/log/made-up.log 2>&1"
error_log=/var/log/made-up.log
pidfile="/var/run/made-up.pid"
respawn_delay=1
respawn_max=0
"#;
const WORKS: &str =
    "#!/bin/sh\n[ $# = 1 ] || exec printf %s, \"$@\" >/run/once\necho VERSION >/run/version\nexec sleep infinity\n";
const CRASHES: &str = "#!/bin/sh\necho 'level=error msg=\"flag provided but not defined\"' >&2\nexit 1\n";
/// `order ID`, and `reach TEXT`, which waits until the journal has that text.
const PRELUDE: &str = r#"set -e
PATH=$PATH:/var/lib/refit/bin
order() {
  refit host receive "$(sha256sum </$1 | cut -c-64)" </$1
  refit host serve </$1.stage | grep -F '"done"' >&2
  refit host serve </$1.start | grep -F '"started"' >&2
}
reach() { timeout 60 sh -c 'until grep -q "$0" /var/lib/refit/journal.json; do sleep 0.1; done' "$1"; }
"#;

#[test]
#[ignore = "needs root"]
fn openrc_restarts_reverts_and_resumes() -> Result<()> {
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let upper = disk.path().join("upper");
    let boot = |commands: &str| {
        script("openrc.sh")?.arg(disk.path()).args(["sh", "-c", &format!("{PRELUDE}{commands}")]).text()
    };
    let step = |id: &str| -> Result<Value> {
        let journal: Value = serde_json::from_slice(&fs::read(upper.join("var/lib/refit/journal.json"))?)?;
        Ok(journal["steps"][id].clone())
    };
    boot("mkdir -p /var/lib/refit/bin; echo 'level=fatal msg=\"of last week\"' >/var/log/made-up.log")?;
    fs::copy(env::var_os("REFIT_BIN").context("REFIT_BIN is not set")?, upper.join("var/lib/refit/bin/refit"))?;
    put(&upper.join("etc/init.d/made-up"), SERVICE)?;
    put(&upper.join("usr/local/bin/made-up"), &WORKS.replace("VERSION", "old"))?;
    prepare_order(&upper, "broken", CRASHES)?;
    prepare_order(&upper, "new", &WORKS.replace("VERSION", "new"))?;
    boot("rc-update add made-up default")?;

    let versions = boot(r#"order broken; reach '"reverted"'; cat /run/version; order new; reach '"applied":2'"#)?;
    assert_eq!(versions, "old");
    let error = step("broken")?["error"].to_string();
    assert!(error.ends_with("after its restart: flag provided but not defined\""), "{error}");
    assert_eq!(step("new")?["state"], "running");

    let version = boot(r#"touch /open; reach '"committed"'; rc-service refit-step status >&2; cat /run/version"#)?;
    assert_eq!(version, "new");

    let once = json!({"op": "run-unit-once", "unit": "made-up", "program": "/usr/local/bin/made-up", "args": ["--once", "a b"]});
    let start =
        [json!({"op": "release-unit", "unit": "made-up"}), json!({"op": "undo", "step": "new", "restarts": true})];
    put_order(&upper, "stop", "", json!([{"op": "stop-unit", "unit": "made-up"}, once]))?;
    put_order(&upper, "back", "", json!(start))?;
    assert_eq!(boot(r#"order stop; reach 'run made-up with'; cat /run/once"#)?, "server,--once,a b,");
    let versions = boot(r#"cat /run/version || echo none; order back; reach 'undo new'; cat /run/version"#)?;
    assert_eq!(versions, "none\nold");
    Ok(())
}

/// Its step replaces the program, restarts it, and waits for the file `/open`.
fn prepare_order(upper: &Path, id: &str, program: &str) -> Result<()> {
    let digest = Command::new("sha256sum").feed(program)?;
    let witness = json!({"local": {"argv": ["ls", "/open"]}});
    let ops = json!([
        {"op": "replace-file", "path": "/usr/local/bin/made-up", "content": digest.split(' ').next()},
        {"op": "restart-unit", "unit": "made-up", "withinSeconds": 30},
        {"op": "expect", "what": "the test", "witness": witness, "text": "open", "withinSeconds": 60},
    ]);
    put_order(upper, id, program, ops)
}

fn put_order(upper: &Path, id: &str, blob: &str, ops: Value) -> Result<()> {
    put(&upper.join(id), blob)?;
    let step = json!({"id": id, "ops": ops});
    let start = json!({"request": "start", "step": step, "epoch": 1, "attempt": 1, "timeoutSeconds": 120});
    put(&upper.join(format!("{id}.stage")), &json!({"request": "stage", "steps": [step]}).to_string())?;
    put(&upper.join(format!("{id}.start")), &start.to_string())
}

fn put(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("no folder")?)?;
    fs::write(path, text)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
