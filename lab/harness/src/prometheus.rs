//! A real Prometheus on loopback. It scrapes nothing, so queries bring their own numbers, as `vector(1)` does.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::light::free_ports;
use crate::process::{Run, Tethered};
use crate::tools::programs;
use crate::wait::wait_until;

#[derive(Debug)]
pub struct Prometheus {
    url: String,
    _server: Tethered,
    _data: TempDir,
}

impl Prometheus {
    pub fn start() -> Result<Self> {
        let program = programs("prometheus=2.34.0", &["prometheus"])?.join("prometheus");
        let (data, [port]) = (tempfile::tempdir()?, free_ports()?);
        let (config, log) = (data.path().join("prometheus.yaml"), data.path().join("log"));
        fs::write(&config, "scrape_configs: []\n")?;

        let mut command = Command::new(program);
        command.arg("--config.file").arg(config).arg("--storage.tsdb.path").arg(data.path().join("tsdb"));
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let mut server = Tethered::spawn(&command, File::create(&log)?)?;

        let url = format!("http://127.0.0.1:{port}");
        let mut probe = Command::new("curl");
        probe.args(["--silent", "--fail", "--noproxy", "*", "--max-time", "5", &format!("{url}/-/ready")]);
        let is_ready = || {
            ensure!(server.status()?.is_none(), "Prometheus has ended");
            Ok(probe.text().is_ok())
        };
        wait_until("Prometheus", Duration::from_secs(60), is_ready)
            .with_context(|| fs::read_to_string(log).unwrap_or_default())?;
        Ok(Self { url, _server: server, _data: data })
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}
