//! The request rate of `refit graph serve`, against nginx with the same bytes in a file.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use refit_lab::{Run, Tethered, free_ports, wait_until};
use serde_json::{Value, json};

use super::cost::peak_mib;
use crate::cargo::build_refit;

const RUNS: usize = 3;
const MINORS: usize = 2;
const PATCHES: usize = 50;
const ROUTE: &str = "/graph?channel=stable-1.1&arch=amd64";
/// With the file that nginx keeps each in.
const ENCODINGS: [(&str, &str); 2] = [("identity", "graph"), ("gzip", "graph.gz")];

pub fn run() -> Result<()> {
    for program in ["wrk", "nginx"] {
        let missing = || format!("{program} is needed; Debian's packages are `wrk` and `nginx-light`");
        Command::new(program).arg("-v").output().with_context(missing)?;
    }
    let (refit, folder, [own_port, nginx_port]) = (build_refit("release")?, tempfile::tempdir()?, free_ports()?);
    let folder = folder.path();
    // nginx's workers give up root.
    fs::set_permissions(folder, fs::Permissions::from_mode(0o755))?;
    let [own, nginx] = [own_port, nginx_port].map(|port| format!("http://127.0.0.1:{port}{ROUTE}"));

    write_graph(folder)?;
    let _refit = start_refit(&refit, folder, own_port)?;
    await_answer(&own, &folder.join("refit.log"))?;
    for (encoding, file) in ENCODINGS {
        download(&own, encoding, &folder.join(file))?;
    }
    let _nginx = start_nginx(folder, nginx_port)?;
    await_answer(&nginx, &folder.join("nginx.log"))?;

    let graph: Value = serde_json::from_slice(&fs::read(folder.join("graph"))?)?;
    let count = |key: &str| graph[key].as_array().map_or(0, Vec::len);
    ensure!(count("nodes") == MINORS * PATCHES, "the graph has {} releases", count("nodes"));
    println!("{} releases, {} edges, {} groups of risks", count("nodes"), count("edges"), count("conditionalEdges"));
    for (encoding, file) in ENCODINGS {
        let bytes = download(&nginx, encoding, &folder.join("copy"))?;
        ensure!(bytes == fs::read(folder.join(file))?, "nginx serves other bytes as {encoding}");
        let [own, nginx] = median_rates([&own, &nginx], encoding)?;
        let (kib, ratio) = (bytes.len() >> 10, own / nginx);
        println!("{encoding}, {kib} KiB: refit {own:.0} requests/s, nginx {nginx:.0}, ratio {ratio:.2}");
    }
    println!("refit's peak: {:.0} MiB resident", peak_mib(&folder.join("refit.pid"))?);
    Ok(())
}

/// As in OpenShift, a release follows all earlier patches of its minor and the later ones of the minor before.
fn write_graph(folder: &Path) -> Result<()> {
    let write = |path: String, content: Value| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content.to_string())
    };
    let version = |index: usize| format!("1.{}.{}", index / PATCHES, index % PATCHES);
    for index in 0..MINORS * PATCHES {
        let (to, url) = (version(index), format!("https://example.com/releases/{}", version(index)));
        let previous: Vec<_> = (index.saturating_sub(PATCHES)..index).map(version).collect();
        let metadata =
            json!({"kind": "cincinnati-metadata-v0", "version": to, "previous": previous, "metadata": {"url": url}});
        write(format!("releases/{to}/release-manifests/release-metadata"), metadata)?;
        if index % 5 == 4 {
            let promql = format!("group(node_uname_info{{release=~\"5[.]{index}.*\"}}) or 0 * group(node_uname_info)");
            let risk = json!({
                "to": to, "from": "^1[.]0[.]", "url": url, "name": format!("Kernel{index}"),
                "message": "Nodes with this kernel may lose their network until they are rebooted.",
                "matchingRules": [{"type": "PromQL", "promql": {"promql": promql}}],
            });
            write(format!("data/blocked-edges/{to}.yaml"), risk)?;
        }
    }
    let versions: Vec<_> = (0..MINORS * PATCHES).map(version).collect();
    for name in ["candidate-1.1", "fast-1.1", "stable-1.1"] {
        write(format!("data/channels/{name}.yaml"), json!({"name": name, "versions": versions}))?;
    }
    Ok(fs::write(folder.join("data/version"), "1.1.0\n")?)
}

fn start_refit(refit: &Path, folder: &Path, port: u16) -> Result<Tethered> {
    let mut command = Command::new("sh");
    command.args(["-c", r#"cd "$0" && echo $$ >refit.pid && exec "$@""#]).arg(folder).arg(refit);
    command.args(["graph", "serve", "--releases=releases", "--data=data", &format!("--listen=127.0.0.1:{port}")]);
    Tethered::spawn(&command, File::create(folder.join("refit.log"))?)
}

/// Tuned for a static file: no log, `sendfile`, cached descriptors, and gzip from a file.
fn start_nginx(folder: &Path, port: u16) -> Result<Tethered> {
    let root = folder.display();
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {root}/{it};"));
    let config = format!(
        "daemon off; worker_processes auto; pid {root}/nginx.pid; events {{}}
        http {{
            access_log off; sendfile on; tcp_nopush on; open_file_cache max=8; keepalive_requests 1000000; {}
            server {{ listen 127.0.0.1:{port}; root {root}; default_type application/json; gzip_static on; }}
        }}",
        scratch.concat()
    );
    fs::write(folder.join("nginx.conf"), config)?;
    let mut command = Command::new("nginx");
    command.args(["-e", "stderr", "-c"]).arg(folder.join("nginx.conf"));
    Tethered::spawn(&command, File::create(folder.join("nginx.log"))?)
}

fn curl(url: &str) -> Command {
    let mut command = Command::new("curl");
    command.args(["--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", "10", url]);
    command
}

fn await_answer(url: &str, log: &Path) -> Result<()> {
    wait_until(url, Duration::from_secs(30), || Ok(curl(url).text().is_ok()))
        .with_context(|| fs::read_to_string(log).unwrap_or_default())
}

fn download(url: &str, encoding: &str, file: &Path) -> Result<Vec<u8>> {
    curl(url).args(["--header", &format!("Accept-Encoding: {encoding}"), "--output"]).arg(file).run()?;
    Ok(fs::read(file)?)
}

/// In turns, so that a slow minute hits both.
fn median_rates(urls: [&str; 2], encoding: &str) -> Result<[f64; 2]> {
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        for (url, rates) in urls.iter().zip(&mut rates) {
            rates.push(rate(url, encoding)?);
        }
    }
    Ok(rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[RUNS / 2]
    }))
}

fn rate(url: &str, encoding: &str) -> Result<f64> {
    let mut wrk = Command::new("wrk");
    wrk.args(["--threads=1", "--connections=64", "--duration=5s", "--header=Accept: application/json"]);
    let report = wrk.arg(format!("--header=Accept-Encoding: {encoding}")).arg(url).text()?;
    ensure!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "requests have failed:\n{report}");
    Ok(field(&report, "Requests/sec:")?.parse()?)
}

fn field<'a>(text: &'a str, label: &str) -> Result<&'a str> {
    let value = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    value.with_context(|| format!("there is no {label} in:\n{text}"))
}
