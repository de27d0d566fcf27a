//! `refit image`: a build of refit, with what it needs to run.

use std::{
    env, fs,
    io::BufWriter,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use refit_fetch::{Access, Image};
use refit_model::node::Arch;
use serde_json::json;

use crate::{
    cli::{ImageArgs, Output},
    exit::Exit,
    view::{self, install::Packed},
};

pub const IMAGE_PROGRAM: &str = "/usr/local/bin/refit";
/// The first is where the image has them.
const AUTHORITIES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub async fn run(args: &ImageArgs, output: Option<Output>) -> Result<Exit> {
    let (arch, program) = match &args.program {
        Some(chosen) => chosen.clone(),
        None => {
            ensure!(cfg!(target_os = "linux"), "the image needs a refit for Linux; give one with --program ARCH=FILE");
            (Arch::new(env::consts::ARCH), env::current_exe().context("cannot find refit's own binary")?)
        }
    };
    let process = json!({"Entrypoint": [IMAGE_PROGRAM], "Cmd": ["operator"], "User": "65532:65532", "Env": ["PATH=/usr/local/bin"]});
    let image = Image::build(&arch, &files(&program)?, process)?;
    let packed = Packed::new(&args.name, image.digest(), args.file.clone(), args.push);
    if let Some(path) = &args.file {
        write(&image, &args.name, path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    if args.push {
        image.push(&args.name, &Access::default()).await.map_err(anyhow::Error::msg)?;
    }
    view::result(output, &packed).map(|()| Exit::Fine)
}

fn files(program: &Path) -> Result<Vec<(PathBuf, u32, Vec<u8>)>> {
    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let mut files = vec![(IMAGE_PROGRAM.into(), 0o755, read(program)?)];
    for library in refit_remote::files_to_run(program)
        .context("cannot tell which libraries refit needs; give --program a static Linux build")?
    {
        files.push((library.clone(), 0o755, read(&library)?));
    }
    let chosen = env::var_os("SSL_CERT_FILE").map(PathBuf::from);
    let authorities = chosen.or_else(|| AUTHORITIES.iter().map(PathBuf::from).find(|path| path.exists()));
    let authorities =
        authorities.context("this machine has no CA certificates to put in the image; set SSL_CERT_FILE")?;
    files.push((AUTHORITIES[0].into(), 0o644, read(&authorities)?));
    Ok(files)
}

/// An older archive stays until the new one is whole.
fn write(image: &Image, name: &str, path: &Path) -> Result<()> {
    let mut readable = tempfile::Builder::new();
    let file = readable
        .permissions(fs::Permissions::from_mode(0o644))
        .tempfile_in(std::path::absolute(path)?.parent().context("it is no file")?)?;
    image.write_archive(name, BufWriter::new(file.as_file()))?;
    Ok(file.persist(path).map(drop)?)
}
