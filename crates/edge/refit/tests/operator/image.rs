//! `refit image`, against a real registry. The lab runs its archive.

use std::{
    fs::{self, File},
    process::Command,
    time::Duration,
};

use refit_lab::{Run, Tethered, free_ports, script, wait_until};
use serde_json::{Value, json};

use crate::stage::refit;

/// For `tester:secret`.
const PASSWORDS: &str = "tester:$2b$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW";

#[test]
fn a_pushed_image_has_the_digest_of_the_archive_and_needs_the_stored_login() {
    let (folder, [port]) = (tempfile::tempdir().unwrap(), free_ports().unwrap());
    let (file, address) = (|name: &str| folder.path().join(name), format!("127.0.0.1:{port}"));
    let config = json!({
        "version": "0.1", "http": {"addr": address}, "storage": {"inmemory": {}},
        "auth": {"htpasswd": {"realm": "test", "path": file("passwords")}},
    });
    fs::write(file("passwords"), PASSWORDS)
        .and_then(|()| fs::write(file("registry.json"), config.to_string()))
        .unwrap();
    let mut registry = Command::new(script("debian-program.sh").unwrap().args(["docker-registry"; 2]).text().unwrap());
    let _registry =
        Tethered::spawn(registry.arg("serve").arg(file("registry.json")), File::create(file("log")).unwrap()).unwrap();
    let curl = |path: &str| {
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--silent", "--include", "--noproxy", "*", "--user", "tester:secret"]);
        curl.args([
            "--header",
            "accept: application/vnd.oci.image.manifest.v1+json",
            &format!("http://{address}/v2/{path}"),
        ])
        .text()
    };
    wait_until("the registry", Duration::from_secs(60), || Ok(curl("").is_ok())).unwrap();

    let image = |flag: &str| {
        let mut command = refit();
        command.env("DOCKER_CONFIG", folder.path()).args([
            "image",
            &format!("{address}/team/refit:1"),
            "--output=json",
            flag,
        ]);
        command.text().map(|text| serde_json::from_str::<Value>(&text).unwrap()["digest"].as_str().unwrap().to_owned())
    };
    assert!(format!("{:#}", image("--push").unwrap_err()).contains("docker login"));
    let login = json!({"auths": {format!("https://{address}/v1/"): {"auth": "dGVzdGVyOnNlY3JldA=="}}});
    fs::write(file("config.json"), format!("\u{feff}{login}\r\n")).unwrap();
    let pushed = image("--push").unwrap();
    assert!(curl("team/refit/manifests/1").unwrap().contains(&format!("Docker-Content-Digest: {pushed}")));
    assert_eq!(image(&format!("--file={}", file("image.tar").display())).unwrap(), pushed);
}
