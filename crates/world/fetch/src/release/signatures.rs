//! cosign's signatures: a signed statement that names a digest.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use oci_client::Reference;
use refit_model::text::decode;
use serde_json::{Value, json};

use super::{Error, PublicKey, SigningKey, folder::cannot};
use crate::oci::{CONFIG_TYPE, MANIFEST_TYPE, Repository, describe};

const FILE: &str = "signatures.json";
const STATEMENT_TYPE: &str = "cosign container image signature";
const LAYER_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const MAX_BYTES: u64 = 1 << 20;
const MAX_SIGNATURES: usize = 100;

pub(super) struct Signature {
    statement: Vec<u8>,
    signature: Vec<u8>,
}

impl Signature {
    pub fn make(key: &SigningKey, repository: &str, digest: &str) -> Result<Self, Error> {
        let critical = json!({
            "identity": {"docker-reference": repository}, "image": {"docker-manifest-digest": digest}, "type": STATEMENT_TYPE,
        });
        let statement = json!({"critical": critical, "optional": null}).to_string().into_bytes();
        Ok(Self { signature: key.sign(&statement)?, statement })
    }

    /// The repository is not compared, so that a release can be mirrored.
    pub fn proves(&self, digest: &str, key: &PublicKey) -> bool {
        let critical = &serde_json::from_slice::<Value>(&self.statement).unwrap_or_default()["critical"];
        key.verifies(&self.statement, &self.signature)
            && critical["type"] == STATEMENT_TYPE
            && critical["image"]["docker-manifest-digest"] == digest
    }

    /// In the form of `cosign download signature`. A line that is none proves nothing.
    pub fn all_in_folder(root: &Path) -> Result<Vec<Self>, Error> {
        let (path, mut bytes) = (root.join(FILE), Vec::new());
        match File::open(&path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(cannot("read", &path)(error)),
            _ => {}
        }
        let read = |line: &str| {
            let line: Value = serde_json::from_str(line).ok()?;
            Some(Self { statement: unbase(&line["Payload"])?, signature: unbase(&line["Base64Signature"])? })
        };
        Ok(decode(&bytes).lines().filter_map(read).collect())
    }

    pub fn add_to_folder(&self, root: &Path) -> Result<(), Error> {
        let [statement, signature] = [&self.statement, &self.signature].map(|bytes| BASE64_STANDARD.encode(bytes));
        let (path, line) = (root.join(FILE), json!({"Base64Signature": signature, "Payload": statement}));
        // The last line may have lost its end.
        let start = if path.exists() { "\n" } else { "" };
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| writeln!(file, "{start}{line}")).map_err(cannot("write", &path))
    }

    pub async fn all_in_registry(repository: &Repository, digest: &str) -> Result<Vec<Self>, Error> {
        let mut signatures = Vec::new();
        for layer in layers(repository, digest).await?.iter().rev().take(MAX_SIGNATURES) {
            if let Some(signature) = unbase(&layer["annotations"][ANNOTATION]) {
                signatures.push(Self { statement: repository.blob(layer, MAX_BYTES).await?, signature });
            }
        }
        Ok(signatures)
    }

    pub async fn add_to_registry(self, repository: &Repository, digest: &str) -> Result<(), Error> {
        let (mut layers, mut own) = (layers(repository, digest).await?, describe(LAYER_TYPE, &self.statement));
        own["annotations"] = json!({ANNOTATION: BASE64_STANDARD.encode(&self.signature)});
        layers.push(own);
        let rootfs = json!({"type": "layers", "diff_ids": Vec::from_iter(layers.iter().map(|it| &it["digest"]))});
        let config = json!({"architecture": "", "os": "", "config": {}, "rootfs": rootfs}).to_string().into_bytes();
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": describe(CONFIG_TYPE, &config), "layers": layers});
        Ok(repository
            .push(&place(repository, digest), vec![self.statement, config], manifest.to_string().into_bytes())
            .await?)
    }
}

fn place(repository: &Repository, digest: &str) -> Reference {
    repository.tagged(format!("{}.sig", digest.replace(':', "-")))
}

async fn layers(repository: &Repository, digest: &str) -> Result<Vec<Value>, String> {
    let found = repository.manifest(&place(repository, digest)).await?;
    Ok(found.and_then(|(manifest, _)| manifest["layers"].as_array().cloned()).unwrap_or_default())
}

fn unbase(text: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.as_str()?).ok()
}
