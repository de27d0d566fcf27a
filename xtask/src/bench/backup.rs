//! `refit etcd backup` of a large database, against etcdctl.

use std::{
    fs,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use refit_lab::{Lab, Node, Run, Shape, tools};
use serde_json::Value;

use super::cost::{Cost, measure_once, median, report};
use crate::{cargo::build_refit, lab::require_lab};

const RUNS: usize = 5;
const DATABASE_BYTES: u64 = 1 << 30;
/// About a Pod's.
const VALUE_BYTES: usize = 7 << 10;
/// The most that etcd takes in one.
const PUTS_A_TRANSACTION: usize = 128;

/// `$0` is etcdctl, `$1` the folder with its certificates, `$2` the endpoint, and `$3` the file.
const SAVE_AND_STATUS: &str = r#""$0" --cacert="$1/ca.crt" --cert="$1/etcd.crt" --key="$1/etcd.key" --endpoints="$2" \
    snapshot save "$3" >&2 && "$0" snapshot status --write-out=json "$3""#;
/// `$4` is the SSH config and `$5` the host. The tunnel closes once it has been used.
const OPEN_TUNNEL: &str = r#"ssh -F "$4" -f -L "127.0.0.1:2379:$5:2379" "$5" sleep 2 >/dev/null 2>&1"#;

pub fn run() -> Result<()> {
    require_lab()?;
    let refit = build_refit("release")?;
    let lab = Lab::boot(Shape { control_planes: 0, workers: 0 }.with_external_etcd("3.5.16"))?;
    let [host, ..] = lab.etcd_hosts()?;
    fill(&lab, &host)?;

    let mut own = lab.command(&refit)?;
    own.args(["etcd", "backup", "-o=json", "--inventory"]).arg(lab.inventory()).arg("--backup-to").arg(lab.backups());
    let direct = rival(&lab, &host, SAVE_AND_STATUS, &host.address.to_string())?;
    let tunnelled = rival(&lab, &host, &format!("{OPEN_TUNNEL} && {SAVE_AND_STATUS}"), "127.0.0.1")?;
    let contenders = [(own, "/backup/snapshot/hash"), (direct, "/hash"), (tunnelled, "/hash")];

    // In turns, so that a slow minute of the disk's hits them all.
    let mut costs: [Vec<Cost>; 3] = Default::default();
    for _ in 0..RUNS {
        let mut hashes = Vec::new();
        for ((command, hash), costs) in contenders.iter().zip(&mut costs) {
            let cost = measure_once(command, Stdio::piped())?;
            hashes.push(serde_json::from_slice::<Value>(&cost.stdout)?.pointer(hash).and_then(Value::as_u64));
            costs.push(cost);
            fs::remove_dir_all(lab.backups())?;
            fs::create_dir(lab.backups())?;
        }
        ensure!(hashes.iter().all(|hash| hash.is_some() && *hash == hashes[0]), "the hashes differ: {hashes:?}");
    }
    let [own, direct, tunnelled] = costs.map(median);
    report("1 GiB", &own, "etcdctl", &direct);
    report("1 GiB", &own, "etcdctl through ssh", &tunnelled);
    Ok(())
}

fn rival(lab: &Lab, host: &Node, script: &str, address: &str) -> Result<Command> {
    let mut command = lab.command("sh".as_ref())?;
    command.args(["-c", script]).arg(&tools()?.etcdctl).arg(lab.run_dir().join("etcd-pki"));
    command.arg(format!("https://{address}:2379")).arg(lab.backups().join("snapshot.db"));
    command.arg(lab.run_dir().join("ssh_config")).arg(host.address.to_string());
    Ok(command)
}

fn fill(lab: &Lab, host: &Node) -> Result<()> {
    let (etcdctl, value) = (|| lab.etcdctl(std::slice::from_ref(host)), "x".repeat(VALUE_BYTES));
    for batch in 0.. {
        let status: Value = serde_json::from_str(&etcdctl()?.args(["endpoint", "status", "-w=json"]).text()?)?;
        if status[0]["Status"]["dbSize"].as_u64().context("etcd gives no size")? >= DATABASE_BYTES {
            break;
        }
        let puts: String = (0..PUTS_A_TRANSACTION).map(|put| format!("put key-{batch}-{put} {value}\n")).collect();
        etcdctl()?.args(["txn", "--command-timeout=1m"]).feed(&format!("\n{puts}\n\n"))?;
    }
    Ok(())
}
