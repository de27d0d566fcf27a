//! `refit release`, against the real cosign and a real registry.

use std::{
    fs::{self, File},
    net::TcpStream,
    process::Command,
    time::Duration,
};

use refit_lab::{
    Run, Tethered, free_ports,
    releases::{cosign, key_pair, registry},
    wait_until,
};
use serde_json::Value;

use super::config_map;
use crate::stage::{refit, text};

const PASSWORD: (&str, &str) = ("COSIGN_PASSWORD", "open sesame");

#[test]
fn signatures_pass_both_ways_between_refit_and_cosign_and_a_changed_layer_is_found() {
    let (folder, [port]) = (tempfile::tempdir().unwrap(), free_ports().unwrap());
    let (here, address) = (folder.path(), format!("127.0.0.1:{port}"));
    let (program, args) = registry(&here.join("registry"), &address).unwrap();
    let _registry = Tethered::spawn(Command::new(program).args(args), File::create(here.join("log")).unwrap()).unwrap();
    wait_until("the registry", Duration::from_secs(60), || Ok(TcpStream::connect(&address).is_ok())).unwrap();
    let run = |mut command: Command, line: &str| {
        command
            .current_dir(here)
            .env("HOME", here)
            .envs([PASSWORD])
            .args(line.split(' '))
            .text()
            .map_err(|it| format!("{it:#}"))
    };
    let (refit, cosign) = (|line: &str| run(refit(), line), |line: &str| run(cosign().unwrap(), line));
    let new = |version: &str| {
        fs::create_dir_all(here.join("in"))
            .and_then(|()| fs::write(here.join("in/a.json"), config_map("a", "b").to_string()))
            .unwrap();
        let made = refit(&format!(
            "release new {version} --manifests=in --dir={version} --push={address}/release:{version} --output=json"
        ));
        text(&serde_json::from_str::<Value>(&made.unwrap()).unwrap()["image"]).to_owned()
    };
    cosign("generate-key-pair").unwrap();
    key_pair(here, "other").unwrap();

    let (ours, theirs) = (new("1.0.0"), new("1.0.1"));
    assert!(refit(&format!("release verify {ours} --key=cosign.pub")).unwrap_err().contains("exit status: 1"));
    for key in ["cosign", "other"] {
        refit(&format!("release sign {address}/release:1.0.0 --key={key}.key")).unwrap();
    }
    for key in ["cosign", "other"] {
        cosign(&format!("verify --key={key}.pub --insecure-ignore-tlog --new-bundle-format=false {ours}")).unwrap();
    }
    cosign(&format!(
        "sign --yes --key=cosign.key --new-bundle-format=false --use-signing-config=false --tlog-upload=false {theirs}"
    ))
    .unwrap();
    refit(&format!("release verify {theirs} --key=cosign.pub")).unwrap();
    assert!(refit(&format!("release verify {theirs} --key=other.pub")).is_err());

    // A folder is the same release as its image, and no other's signature fits it.
    let signatures = cosign(&format!("download signature {theirs}")).unwrap();
    ["1.0.0", "1.0.1"].iter().for_each(|it| fs::write(here.join(it).join("signatures.json"), &signatures).unwrap());
    refit("release verify 1.0.1 --key=cosign.pub").unwrap();
    assert!(refit("release verify 1.0.0 --key=cosign.pub").is_err());

    for shard in fs::read_dir(here.join("registry/docker/registry/v2/blobs/sha256")).unwrap() {
        for data in fs::read_dir(shard.unwrap().path()).unwrap().map(|blob| blob.unwrap().path().join("data")) {
            let changed =
                String::from_utf8_lossy(&fs::read(&data).unwrap()).replace(r#""value":"b""#, r#""value":"c""#);
            fs::write(data, changed).unwrap();
        }
    }
    assert!(refit(&format!("release verify {ours} --key=cosign.pub")).unwrap_err().contains("digest"));
}
