//! Whether OKD would accept a release's signature. OpenPGP is left to the system's `gpg`, in a home of its own.

use std::{io, path::Path};

use serde_json::Value;
use tokio::{fs, process::Command};

use crate::{address::Address, http::Http};

/// A store numbers a release's signatures from 1, and the operator reads this many.
const MAX_SIGNATURES: u32 = 9;

/// What the cluster trusts, and where it looks.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// Armored. Each must verify some signature.
    pub keyrings: Vec<(String, String)>,
    /// Those for the release that the cluster itself holds.
    pub signatures: Vec<Vec<u8>>,
    pub stores: Vec<String>,
}

/// The keyrings that verify no signature of `sha256:…`. The error says why that is not known.
pub async fn unconvinced_keyrings(digest: &str, trust: &Trust) -> Result<Vec<String>, String> {
    let (mut signatures, mut trouble) = (trust.signatures.clone(), None);
    for store in &trust.stores {
        trouble = download(store, digest, &mut signatures).await.err().or(trouble);
    }
    let mut unconvinced = Vec::new();
    for (name, keyring) in &trust.keyrings {
        let verified = verifies_any(keyring, &signatures, digest).await;
        if !verified.map_err(|error| format!("cannot run gpg: {error}; install GnuPG"))? {
            unconvinced.push(name.clone());
        }
    }
    trouble.filter(|_| !unconvinced.is_empty()).map_or(Ok(unconvinced), Err)
}

async fn download(store: &str, digest: &str, signatures: &mut Vec<Vec<u8>>) -> Result<(), String> {
    let store =
        Address::parse(store).map_err(|clause| format!("a signature store cannot be read from here: {clause}"))?;
    let http = Http::new(&store).map_err(|error| error.to_string())?;
    for number in 1..=MAX_SIGNATURES {
        let address = store.join([&*digest.replace(':', "="), &format!("signature-{number}")]);
        let Some(signature) = http.read_small(&address).await.map_err(crate::FetchError::without_advice)? else {
            break;
        };
        signatures.push(signature);
    }
    Ok(())
}

async fn verifies_any(keyring: &str, signatures: &[Vec<u8>], digest: &str) -> io::Result<bool> {
    let home = tempfile::tempdir()?;
    gpg(home.path(), "--import", keyring.as_bytes()).await?;
    for signature in signatures {
        let (body, status) = gpg(home.path(), "--decrypt", signature).await?;
        let signed = &serde_json::from_slice::<Value>(&body).unwrap_or_default()["critical"];
        let says = |word: &str| status.lines().any(|line| line.split(' ').take(2).eq(["[GNUPG:]", word]));
        if says("VALIDSIG")
            && !says("EXPSIG")
            && !says("REVKEYSIG")
            && signed["type"] == "atomic container signature"
            && signed["image"]["docker-manifest-digest"] == digest
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Its output and its status lines.
async fn gpg(home: &Path, command: &str, input: &[u8]) -> io::Result<(Vec<u8>, String)> {
    let (file, status) = (home.join("input"), home.join("status"));
    fs::write(&file, input).await?;
    fs::write(&status, "").await?;
    let mut gpg = Command::new("gpg");
    gpg.args(["--batch", "--no-options", "--no-autostart", "--max-output=1048576", "--homedir"]).arg(home);
    let output = gpg.arg("--status-file").arg(&status).arg(command).arg(file).kill_on_drop(true).output().await?;
    Ok((output.stdout, String::from_utf8_lossy(&fs::read(status).await?).into_owned()))
}
