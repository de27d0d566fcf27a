//! `refit release`.

use std::{env, fs::File, path::Path};

use anyhow::{Context, Result, ensure};
use refit_fetch::release::{Bundle, LOCAL_REPOSITORY, PublicKey, SigningKey, pinned, read_files};
use refit_model::net::is_registry;
use refit_release::{Files, Metadata, Payload, assemble};

use crate::{
    cli::{NewReleaseArgs, Output, ReleaseCommand, SignatureArgs},
    exit::Exit,
    input::read_at_most,
    view::{self, release::Described},
};

const MAX_KEY_BYTES: u64 = 1 << 20;

pub async fn run(command: &ReleaseCommand, output: Option<Output>) -> Result<Exit> {
    match command {
        ReleaseCommand::New(args) => new(args, output).await,
        ReleaseCommand::Sign(args) => sign(args, output).await,
        ReleaseCommand::Verify(args) => verify(args, output).await,
    }
}

async fn new(args: &NewReleaseArgs, output: Option<Output>) -> Result<Exit> {
    let sources = args.manifests.as_deref().map_or(Ok(Files::new()), read_files)?;
    let previous = args.previous.iter().map(ToString::to_string).collect();
    let metadata = Metadata::new(args.name.to_string(), previous, args.url.clone(), args.kubernetes.as_ref());
    let (files, payload) = assemble(&sources, &metadata)?;
    if let Some(folder) = &args.manifests {
        ensure!(
            payload.manifests().next().is_some(),
            "{} has no manifests; they end in .yaml, .yml or .json",
            folder.display()
        );
        let mut entries =
            folder.read_dir()?.flatten().filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
        if let Some(below) = entries.find(|entry| entry.path().is_dir()) {
            view::warning(&format!("{} is a folder, and is left out", below.path().display()));
        }
    }
    let mut image = String::new();
    if let Some(folder) = &args.dir {
        image = pinned(LOCAL_REPOSITORY, &Bundle::create(folder, &files)?.digest);
    }
    if let Some(name) = &args.push {
        image = Bundle::push(&files, name, &args.registries.access()).await?;
    }
    view::result(output, &Described::new(&payload, image, None)).map(|()| Exit::Fine)
}

async fn sign(args: &SignatureArgs, output: Option<Output>) -> Result<Exit> {
    let password = || {
        let asked = || rpassword::prompt_password("Password of the key: ");
        env::var("COSIGN_PASSWORD").or_else(|_| asked()).map_err(|_| "give its password in COSIGN_PASSWORD".to_owned())
    };
    let key = SigningKey::read(&key_file(&args.key)?, password).with_context(|| args.key.display().to_string())?;
    let (bundle, image) = open(args).await?;
    let payload =
        Payload::read(&bundle.files).with_context(|| format!("{} is malformed, and is not signed", args.release))?;
    bundle.sign(&key).await.with_context(|| format!("cannot sign {}", args.release))?;
    view::result(output, &Described::new(&payload, image, Some(true))).map(|()| Exit::Fine)
}

async fn verify(args: &SignatureArgs, output: Option<Output>) -> Result<Exit> {
    let (keys, (bundle, image)) = (public_keys(&args.key)?, open(args).await?);
    let is_signed = bundle.is_signed_by(&keys).await.context("cannot read the signatures")?;
    match Payload::read(&bundle.files) {
        Ok(payload) => view::result(output, &Described::new(&payload, image, Some(is_signed)))
            .map(|()| Exit::problem_if(!is_signed)),
        Err(error) => Ok(view::problem(&format!("{} is malformed: {error}", args.release))),
    }
}

/// With its name by digest.
async fn open(args: &SignatureArgs) -> Result<(Bundle, String)> {
    let (name, path) = (&args.release, Path::new(&args.release));
    // Any word is an image's name, and a mistyped folder should not be asked for at a public registry.
    let is_image = name.split_once('/').is_some_and(|(host, _)| !host.starts_with('.') && is_registry(host));
    if path.exists() || !is_image {
        let bundle = Bundle::of_folder(path)
            .with_context(|| format!("{name} is neither a release's folder nor an image with its registry"))?;
        let image = pinned(LOCAL_REPOSITORY, &bundle.digest);
        return Ok((bundle, image));
    }
    let bundle = Bundle::pull(name, &args.registries.access()).await.with_context(|| format!("cannot pull {name}"))?;
    let image = pinned(name, &bundle.digest);
    Ok((bundle, image))
}

pub fn public_keys(path: &Path) -> Result<Vec<PublicKey>> {
    PublicKey::all_in(&key_file(path)?).with_context(|| path.display().to_string())
}

fn key_file(path: &Path) -> Result<Vec<u8>> {
    let read = || read_at_most(File::open(path)?, MAX_KEY_BYTES);
    read().with_context(|| format!("cannot read {}", path.display()))
}
