//! A stand-in for k3s: one server on SQLite and two agents, with a moved program, unit and data folder.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use refit_lab::{Hold, Moment, NEW, OLD, Prober, Run, Scenario, Shape, StandIn, Workload, wait_until};
use rusqlite::Connection;

use crate::footprint::Footprint;
use crate::verdict::kubelets_of;
use crate::way_back::{CONFIRM, PATIENCE};
use crate::{backups, scenario, verdict};

const PROGRAM: &str = "/opt/bin/k3s";
const DATA: &str = "srv/edge";

#[test]
#[ignore = "boots a lab"]
fn k3s_on_sqlite() -> Result<()> {
    scenario("k3s_on_sqlite", Shape::THREE_NODES, |scenario| {
        let (lab, k3s) = (&scenario.lab, StandIn::k3s(&scenario.lab)?);
        let (server, broken) = (lab.node("cp1")?, lab.node("w2")?);
        let (old, new) = (k3s.version(OLD), k3s.version(NEW));
        k3s.convert(server, "server", PROGRAM)?;
        k3s.convert(lab.node("w1")?, "agent", PROGRAM)?;
        scenario.refit(&k3s.upgrade_args(&new))?.exited(2)?.saying(&["mixes distributions", "w2"])?;
        k3s.convert(broken, "agent", PROGRAM)?;
        let state = server.var().join(DATA).join("server/db/state.db");
        let database = database_in_use(&state)?;
        let workload = Workload::deploy(lab)?;
        refusals_change_nothing(scenario, &k3s)?;

        k3s.break_for(broken, NEW)?;
        let (prober, step) = (Prober::start(&workload)?, Hold::place(server, Moment::StepStart)?);
        let mut first = scenario.start_refit(&k3s.upgrade_args("1.34"))?;
        first.wait_until("the server's step", || step.is_reached())?;
        first.kill()?;
        step.release()?;

        let second = scenario.start_refit(&k3s.upgrade_args(&new))?.finish()?;
        let said = second.exited(1)?.saying(&["w2 failed its step", StandIn::REFUSAL])?.said;
        assert!(!said.contains("not-for-any-log"), "refit printed the token");
        assert!(broken.ssh(&format!("systemctl is-active --quiet k3s-edge && {PROGRAM} --version"))?.contains(&old));

        k3s.mend(broken)?;
        scenario.start_refit(&["retry"])?.finish()?.exited(0)?;
        verdict::assert_budget_kept(prober)?;
        verdict::assert_all_at(lab, &new)?;
        assert_eq!(verdict::cordoned_nodes(lab)?, [""; 0]);
        verdict::assert_each_step_committed(server, 1)?;
        verdict::assert_each_step_committed(broken, 2)?;
        scenario.refit(&k3s.upgrade_args(&new))?.exited(0)?.saying(&["nothing to do"])?;
        assert_backup_has_database_and_token(scenario, &server.ssh(&format!("cat /var/{DATA}/server/token"))?)?;

        // The stand-in keeps its objects elsewhere, so only the database's rows can go back.
        database.execute("INSERT INTO kine(name, deleted) VALUES ('/registry/persistentvolumes/late', 0)", [])?;
        let rollback = scenario.start_refit(&["rollback", CONFIRM])?.finish()?;
        rollback.exited(0)?.saying(&["persistentvolumes/late", "state.db.before-restore"])?;
        assert_eq!(rows(&state)?, 5000);
        wait_until("the old release", PATIENCE, || Ok(kubelets_of(lab)? == [&*old; 3].join(" ")))?;
        assert_eq!(lab.kubectl_json(&["get", "--raw=/version"])?["gitVersion"], *old);
        Ok(())
    })
}

fn refusals_change_nothing(scenario: &Scenario, k3s: &StandIn) -> Result<()> {
    let lab = &scenario.lab;
    let refused =
        |version: &str, code, words: &[&str]| scenario.refit(&k3s.upgrade_args(version))?.exited(code)?.saying(words);
    refused("v1.34.99+k3s1", 2, &["v1.34.99+k3s1"])?;
    refused(NEW, 2, &[&k3s.version(NEW)])?;
    lab.kubectl(&["label", "node", "w1", "rke.cattle.io/machine=1"])?;
    refused(&k3s.version(NEW), 1, &["Rancher manages this cluster"])?;
    lab.kubectl(&["label", "node", "w1", "rke.cattle.io/machine-"])?;
    assert!(Footprint::take(lab)?.is_pristine());
    Ok(())
}

/// All its rows are in the write-ahead log for as long as the connection lives, so a copy of the file has none.
fn database_in_use(path: &Path) -> Result<Connection> {
    let database = Connection::open(path)?;
    database.execute_batch(
        "PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0;
        CREATE TABLE kine(id INTEGER PRIMARY KEY AUTOINCREMENT, name INTEGER, deleted INTEGER DEFAULT 0, value BLOB);
        WITH RECURSIVE row(n) AS (SELECT 1 UNION SELECT n + 1 FROM row WHERE n < 5000)
        INSERT INTO kine(name, value) SELECT n, randomblob(4000) FROM row",
    )?;
    Ok(database)
}

fn assert_backup_has_database_and_token(scenario: &Scenario, token: &str) -> Result<()> {
    let files = backups::files_below(&scenario.lab.backups())?;
    let backup =
        files.iter().find(|file| file.ends_with("state.db")).and_then(|it| it.parent()).context("no backup")?;
    scenario.refit(&["etcd", "verify", &backup.display().to_string()])?.exited(0)?.saying(&["SQLite on cp1"])?;

    let restored = tempfile::tempdir()?;
    fs::copy(backup.join("state.db"), restored.path().join("state.db"))?;
    assert_eq!(rows(&restored.path().join("state.db"))?, 5000);
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--to-stdout", "--file"]).arg(backup.join("hosts/cp1.tar"));
    assert_eq!(tar.arg(format!("var/{DATA}/server/token")).text()?, token);
    Ok(())
}

fn rows(database: &Path) -> Result<u32> {
    Ok(Connection::open(database)?.query_row("SELECT count(*) FROM kine", [], |row| row.get(0))?)
}
