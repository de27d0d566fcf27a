//! An OCI image of one layer: as an archive, or in a registry. The same files give the same digests.

use std::{
    collections::BTreeSet,
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, ClientProtocol},
    secrets::RegistryAuth,
};
use refit_model::{
    Digest,
    node::Arch,
    text::{chain, decode},
};
use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use crate::{address::Address, http::install_crypto};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const STALL_LIMIT: Duration = Duration::from_secs(120);

pub struct Image {
    name: Reference,
    layer: Vec<u8>,
    config: Vec<u8>,
    manifest: Vec<u8>,
}

impl Image {
    /// Blocks. `files` have absolute paths, and a mode. `process` is the `config` of an image's configuration.
    pub fn build(name: &str, arch: &Arch, files: &[(PathBuf, u32, Vec<u8>)], process: Value) -> io::Result<Self> {
        let name = name.parse().map_err(|error| io::Error::other(format!("{name:?} is no image's name: {error}")))?;
        let mut tar = tar::Builder::new(Vec::new());
        let folders = files.iter().flat_map(|(path, ..)| path.ancestors().skip(1)).filter(|it| it.parent().is_some());
        for folder in BTreeSet::from_iter(folders) {
            append(&mut tar, folder, 0o755, None)?;
        }
        for (path, mode, content) in files {
            append(&mut tar, path, *mode, Some(content))?;
        }
        let (plain, mut packed) = (tar.into_inner()?, GzEncoder::new(Vec::new(), Compression::default()));
        packed.write_all(&plain)?;
        let (layer, rootfs) = (packed.finish()?, json!({"type": "layers", "diff_ids": [digest(&plain)]}));
        let config =
            json!({"architecture": arch, "os": "linux", "config": process, "rootfs": rootfs}).to_string().into_bytes();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": describe("application/vnd.oci.image.config.v1+json", &config),
            "layers": [describe("application/vnd.oci.image.layer.v1.tar+gzip", &layer)],
        });
        Ok(Self { name, layer, config, manifest: manifest.to_string().into_bytes() })
    }

    pub fn digest(&self) -> String {
        digest(&self.manifest)
    }

    /// An OCI layout, with the `manifest.json` that `docker load` wants.
    pub fn write_archive(&self, to: impl Write) -> io::Result<()> {
        let (name, path) = (self.name.whole(), |blob: &[u8]| format!("blobs/sha256/{}", Digest::of(blob)));
        let mut entry = describe(MANIFEST_TYPE, &self.manifest);
        entry["annotations"] = json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});
        let mut tar = tar::Builder::new(to);
        for (file, content) in [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            ("index.json", json!({"schemaVersion": 2, "manifests": [entry]})),
            (
                "manifest.json",
                json!([{"Config": path(&self.config), "RepoTags": [name], "Layers": [path(&self.layer)]}]),
            ),
        ] {
            append(&mut tar, file.as_ref(), 0o644, Some(content.to_string().as_bytes()))?;
        }
        for blob in [&self.manifest, &self.config, &self.layer] {
            append(&mut tar, path(blob).as_ref(), 0o644, Some(blob))?;
        }
        tar.into_inner()?.flush()
    }

    /// With the login that `docker login` or `podman login` has stored in its file, if any.
    pub async fn push(self) -> Result<(), String> {
        install_crypto();
        let (name, registry) = (&self.name, self.name.resolve_registry());
        // As container runtimes do.
        let is_local = Address::parse(&format!("https://{registry}"))?.is_loopback();
        let config = ClientConfig {
            protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
            use_monolithic_push: true,
            connect_timeout: Some(STALL_LIMIT),
            ..ClientConfig::default()
        };
        let pushed = async {
            let client = Client::try_from(config)?;
            client.auth(name, &stored_login(name.registry()), RegistryOperation::Push).await?;
            for blob in [self.layer, self.config] {
                let digest = digest(&blob);
                client.push_blob(name, blob, &digest).await?;
            }
            client.push_manifest_raw(name, self.manifest, HeaderValue::from_static(MANIFEST_TYPE)).await
        };
        pushed.await.map(drop).map_err(|error| chain(&error))
    }
}

fn stored_login(registry: &str) -> RegistryAuth {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let files = [
        variable("REGISTRY_AUTH_FILE"),
        variable("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json")),
        variable("DOCKER_CONFIG").or_else(|| Some(env::home_dir()?.join(".docker"))).map(|it| it.join("config.json")),
    ];
    let login = |file: PathBuf| {
        let stored: Value = serde_json::from_str(&decode(&fs::read(file).ok()?)).ok()?;
        let is_its = |key: &str| {
            key.rsplit("://").next()?.split('/').next().map(|it| it.trim_start_matches("index.") == registry)
        };
        let (_, entry) = stored["auths"].as_object()?.iter().find(|(key, _)| is_its(key) == Some(true))?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
        pair.split_once(':').map(|(user, password)| RegistryAuth::Basic(user.to_owned(), password.to_owned()))
    };
    files.into_iter().flatten().find_map(login).unwrap_or(RegistryAuth::Anonymous)
}

/// A folder has no content.
fn append(tar: &mut tar::Builder<impl Write>, path: &Path, mode: u32, content: Option<&[u8]>) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(if content.is_some() { tar::EntryType::Regular } else { tar::EntryType::Directory });
    header.set_size(content.map_or(0, |content| content.len() as u64));
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    tar.append_data(&mut header, path.strip_prefix("/").unwrap_or(path), content.unwrap_or_default())
}

fn digest(blob: &[u8]) -> String {
    format!("sha256:{}", Digest::of(blob))
}

fn describe(media_type: &str, blob: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest(blob), "size": blob.len()})
}
