//! One repository of an OCI registry.

use std::{env, fs, path::PathBuf, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::StreamExt;
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, ClientProtocol},
    errors::{OciDistributionError, OciErrorCode},
    secrets::RegistryAuth,
};
use refit_model::{
    Digest,
    text::{chain, decode, size},
};
use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use crate::{address::Address, http::install_crypto};

pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
pub const MANIFEST_TYPES: [&str; 4] = [
    "application/vnd.oci.image.index.v1+json",
    MANIFEST_TYPE,
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
];
const STALL_LIMIT: Duration = Duration::from_secs(120);

/// How registries are reached. By default: over HTTPS, with the login that docker or podman has stored in its file.
#[derive(Clone, Default)]
pub struct Access {
    /// As `HOST:PORT`. Those on loopback always are, as container runtimes have it.
    pub plain_http: Vec<String>,
    /// The content of a `config.json`, which outranks those files.
    pub logins: Option<Vec<u8>>,
}

/// Only for pulls, since a push in one piece is silent for as long as it takes.
async fn promptly<T>(answer: impl Future<Output = T>) -> Result<T, String> {
    let silent = |_| format!("nothing arrived for {} s; check the registry and the proxy", STALL_LIMIT.as_secs());
    tokio::time::timeout(STALL_LIMIT, answer).await.map_err(silent)
}

pub struct Repository {
    client: Client,
    login: RegistryAuth,
    pub name: Reference,
}

impl Repository {
    pub fn of(image: &str, access: &Access) -> Result<Self, String> {
        install_crypto();
        let name = parse_name(image)?;
        let registry = name.resolve_registry();
        let is_plain = access.plain_http.iter().any(|it| it == registry)
            || Address::parse(&format!("https://{registry}"))?.is_loopback();
        let config = ClientConfig {
            protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
            use_monolithic_push: true,
            connect_timeout: Some(STALL_LIMIT),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config).map_err(|error| chain(&error))?;
        Ok(Self { client, login: login(name.registry(), access), name })
    }

    /// Without a tag or a digest.
    pub fn path(&self) -> String {
        format!("{}/{}", self.name.registry(), self.name.repository())
    }

    pub fn tagged(&self, tag: String) -> Reference {
        Reference::with_tag(self.name.registry().to_owned(), self.name.repository().to_owned(), tag)
    }

    /// With its digest, which is computed here. `None` if the registry has none of that name.
    pub async fn manifest(&self, name: &Reference) -> Result<Option<(Value, String)>, String> {
        let bytes = match promptly(self.client.pull_manifest_raw(name, &self.login, &MANIFEST_TYPES)).await? {
            Ok((bytes, _)) => bytes,
            Err(error) if is_absent(&error) => return Ok(None),
            Err(error) => return Err(chain(&error)),
        };
        let found = digest(&bytes);
        if name.digest().is_some_and(|wanted| wanted != found) {
            return Err(format!("the registry has sent {found} in its place"));
        }
        Ok(Some((serde_json::from_slice(&bytes).map_err(|_| "its manifest is no JSON")?, found)))
    }

    /// The one that a manifest describes, and no other. It is never fetched from a URL in there.
    pub async fn blob(&self, descriptor: &Value, limit: u64) -> Result<Vec<u8>, String> {
        let wanted = checked_digest(descriptor)?;
        let mut stream =
            promptly(self.client.pull_blob_stream(&self.name, wanted)).await?.map_err(|error| chain(&error))?;
        let mut blob = Vec::new();
        while let Some(chunk) = promptly(stream.next()).await? {
            blob.extend(chunk.map_err(|error| format!("layer {wanted}: {}", chain(&error)))?);
            if blob.len() as u64 > limit {
                return Err(format!("layer {wanted} is larger than {}", size(limit)));
            }
        }
        (digest(&blob) == wanted).then_some(blob).ok_or_else(|| format!("layer {wanted} has another digest"))
    }

    pub async fn push(&self, name: &Reference, blobs: Vec<Vec<u8>>, manifest: Vec<u8>) -> Result<(), String> {
        let pushed = async {
            self.client.auth(name, &self.login, RegistryOperation::Push).await?;
            for blob in blobs {
                let digest = digest(&blob);
                self.client.push_blob(name, blob, &digest).await?;
            }
            self.client.push_manifest_raw(name, manifest, HeaderValue::from_static(MANIFEST_TYPE)).await
        };
        pushed.await.map(drop).map_err(|error| chain(&error))
    }
}

pub fn parse_name(image: &str) -> Result<Reference, String> {
    image.parse().map_err(|error| format!("{image:?} is no image's name: {error}"))
}

pub fn digest(blob: &[u8]) -> String {
    format!("sha256:{}", Digest::of(blob))
}

pub fn describe(media_type: &str, blob: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest(blob), "size": blob.len()})
}

/// It goes into a URL.
pub fn checked_digest(descriptor: &Value) -> Result<&str, String> {
    let is_digest = |text: &&str| text.strip_prefix("sha256:").is_some_and(|hex| hex.parse::<Digest>().is_ok());
    descriptor["digest"]
        .as_str()
        .filter(is_digest)
        .ok_or_else(|| "its manifest has a digest that is no SHA-256".to_owned())
}

fn is_absent(error: &OciDistributionError) -> bool {
    use OciErrorCode::{ManifestUnknown, NameUnknown, NotFound};
    match error {
        OciDistributionError::RegistryError { envelope, .. } => {
            envelope.errors.iter().any(|it| matches!(it.code, ManifestUnknown | NameUnknown | NotFound))
        }
        other => matches!(other, OciDistributionError::ServerError { code: 404, .. }),
    }
}

fn login(registry: &str, access: &Access) -> RegistryAuth {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let files = [
        variable("REGISTRY_AUTH_FILE"),
        variable("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json")),
        variable("DOCKER_CONFIG").or_else(|| Some(env::home_dir()?.join(".docker"))).map(|it| it.join("config.json")),
    ];
    let login = |config: Vec<u8>| {
        let stored: Value = serde_json::from_str(&decode(&config)).ok()?;
        let is_its = |key: &str| {
            key.rsplit("://").next()?.split('/').next().map(|it| it.trim_start_matches("index.") == registry)
        };
        let (_, entry) = stored["auths"].as_object()?.iter().find(|(key, _)| is_its(key) == Some(true))?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
        pair.split_once(':').map(|(user, password)| RegistryAuth::Basic(user.to_owned(), password.to_owned()))
    };
    let stored = files.into_iter().flatten().filter_map(|file| fs::read(file).ok());
    access.logins.clone().into_iter().chain(stored).find_map(login).unwrap_or(RegistryAuth::Anonymous)
}
