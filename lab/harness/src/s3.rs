//! SeaweedFS as an S3 server on loopback, with one bucket that needs a login.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;

use crate::hub;
use crate::light::free_ports;
use crate::process::{Run, Tethered};
use crate::tools::programs;
use crate::wait::wait_until;

const KEY: &str = "lab-key";

#[derive(Debug)]
pub struct S3 {
    endpoint: String,
    in_hub: bool,
    _server: Tethered,
    _data: TempDir,
}

impl S3 {
    pub const BUCKET: &str = "vault";
    pub const SECRET: &str = "secret-of-the-lab";

    /// `in_hub` puts it where a scenario's refit runs.
    pub fn start(in_hub: bool) -> Result<Self> {
        let (weed, data) = (programs("seaweedfs=4.18", &["weed"])?.join("weed"), tempfile::tempdir()?);
        let (config, log) = (data.path().join("s3.json"), data.path().join("log"));
        let login = json!({"name": "lab", "credentials": [{"accessKey": KEY, "secretKey": Self::SECRET}], "actions": ["Admin"]});
        fs::write(&config, json!({"identities": [login]}).to_string())?;

        let ports = free_ports::<8>()?;
        let flags =
            ["s3", "master", "volume", "filer"].map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        let mut server = command(weed, in_hub);
        server.args([
            "server",
            "-s3",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3.port.iceberg=0",
            "-master.telemetry=false",
        ]);
        server.args([
            "-master.volumeSizeLimitMB=256",
            "-volume.max=64",
            "-volume.minFreeSpace=0",
            "-master.electionTimeout=1s",
        ]);
        server.args(flags.iter().flatten().zip(ports).map(|(flag, port)| format!("{flag}={port}")));
        server.arg("-s3.config").arg(config).arg("-dir").arg(data.path());
        let _server = Tethered::spawn(&server, File::create(&log)?)?;

        let s3 = Self { endpoint: format!("http://127.0.0.1:{}", ports[0]), in_hub, _server, _data: data };
        let takes_writes = || {
            // It may exist from an earlier turn.
            s3.curl("", &["--request", "PUT"]).ok();
            Ok(s3.curl("ready", &["--request", "PUT", "--data-binary", "yes"]).is_ok())
        };
        wait_until("SeaweedFS", Duration::from_secs(120), takes_writes)
            .with_context(|| fs::read_to_string(log).unwrap_or_default())?;
        Ok(s3)
    }

    pub fn variables(&self) -> [(&'static str, String); 3] {
        let login =
            [("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", Self::SECRET), ("AWS_ENDPOINT_URL", &self.endpoint)];
        login.map(|(name, value)| (name, value.to_owned()))
    }

    /// A request for an object, by a client that shares nothing with refit's.
    pub fn curl(&self, key: &str, args: &[&str]) -> Result<String> {
        let mut curl = command("curl", self.in_hub);
        curl.args([
            "--silent",
            "--show-error",
            "--fail",
            "--noproxy",
            "*",
            "--max-time",
            "60",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
        ]);
        curl.args([
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "--header",
            "content-type: application/octet-stream",
        ]);
        curl.args(["--user", &format!("{KEY}:{}", Self::SECRET)]).args(args);
        curl.arg(format!("{}/{}/{key}", self.endpoint, Self::BUCKET).trim_end_matches('/')).text()
    }
}

fn command(program: impl AsRef<OsStr>, in_hub: bool) -> Command {
    if in_hub { hub::command(program) } else { Command::new(program) }
}
