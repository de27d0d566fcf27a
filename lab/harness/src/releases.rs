//! The real programs around a release: OpenShift's client, cosign, OpenSSL's keys, and a registry.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::paths::script;
use crate::process::Run;
use crate::tools::programs;

pub fn oc() -> Result<PathBuf> {
    Ok(programs("openshift-cli=4.20.2", &["oc"])?.join("oc"))
}

/// It would ask Sigstore's servers for their keys, so all but loopback goes to a port that takes nothing.
pub fn cosign() -> Result<Command> {
    let mut cosign = Command::new(programs("cosign=3.0.4", &["cosign"])?.join("cosign"));
    cosign.env("HTTPS_PROXY", "http://127.0.0.1:1").env("NO_PROXY", "127.0.0.1");
    Ok(cosign)
}

/// Writes `NAME.key` and `NAME.pub`, and returns their paths.
pub fn key_pair(folder: &Path, name: &str) -> Result<[String; 2]> {
    let [private, public] = ["key", "pub"].map(|ending| folder.join(name).with_extension(ending).display().to_string());
    let openssl = |args: &[&str]| Command::new("openssl").args(args).text();
    openssl(&["genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", &private])?;
    openssl(&["pkey", "-pubout", "-in", &private, "-out", &public])?;
    Ok([private, public])
}

/// The program and the arguments of a registry that asks for no login, and keeps its files in `folder`.
pub fn registry(folder: &Path, address: &str) -> Result<(PathBuf, [PathBuf; 2])> {
    let config =
        json!({"version": "0.1", "http": {"addr": address}, "storage": {"filesystem": {"rootdirectory": folder}}});
    fs::create_dir_all(folder)?;
    fs::write(folder.join("config.json"), config.to_string())?;
    Ok((
        script("debian-program.sh")?.args(["docker-registry"; 2]).text()?.into(),
        ["serve".into(), folder.join("config.json")],
    ))
}
