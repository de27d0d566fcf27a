//! An OCI image of one layer: as an archive, or in a registry. The same files give the same digests.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use flate2::{Compression, write::GzEncoder};
use refit_model::{Digest, node::Arch};
use serde_json::{Value, json};

use crate::oci::{Access, CONFIG_TYPE, MANIFEST_TYPE, Repository, describe, digest, parse_name};

const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar";

/// Its absolute path, its mode and its content.
type File = (PathBuf, u32, Vec<u8>);

pub struct Image {
    layer: Vec<u8>,
    config: Vec<u8>,
    manifest: Vec<u8>,
}

impl Image {
    /// Blocks. `process` is the `config` of an image's configuration.
    pub fn build(arch: &Arch, files: &[File], process: Value) -> io::Result<Self> {
        let Self { layer, config, .. } = Self::uncompressed(arch, files, process)?;
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        packed.write_all(&layer)?;
        Ok(Self::of(packed.finish()?, &format!("{LAYER_TYPE}+gzip"), config))
    }

    pub(crate) fn uncompressed(arch: &Arch, files: &[File], process: Value) -> io::Result<Self> {
        let mut tar = tar::Builder::new(Vec::new());
        let folders = files.iter().flat_map(|(path, ..)| path.ancestors().skip(1)).filter(|it| it.parent().is_some());
        for folder in BTreeSet::from_iter(folders) {
            append(&mut tar, folder, 0o755, None)?;
        }
        for (path, mode, content) in files {
            append(&mut tar, path, *mode, Some(content))?;
        }
        let layer = tar.into_inner()?;
        let rootfs = json!({"type": "layers", "diff_ids": [digest(&layer)]});
        let config = json!({"architecture": arch, "os": "linux", "config": process, "rootfs": rootfs});
        Ok(Self::of(layer, LAYER_TYPE, config.to_string().into_bytes()))
    }

    fn of(layer: Vec<u8>, layer_type: &str, config: Vec<u8>) -> Self {
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": describe(CONFIG_TYPE, &config),
            "layers": [describe(layer_type, &layer)],
        });
        Self { layer, config, manifest: manifest.to_string().into_bytes() }
    }

    pub fn digest(&self) -> String {
        digest(&self.manifest)
    }

    /// An OCI layout, with the `manifest.json` that `docker load` wants.
    pub fn write_archive(&self, name: &str, to: impl Write) -> io::Result<()> {
        let name = parse_name(name).map_err(io::Error::other)?.whole();
        let path = |blob: &[u8]| format!("blobs/sha256/{}", Digest::of(blob));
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

    pub async fn push(self, name: &str, access: &Access) -> Result<(), String> {
        let repository = Repository::of(name, access)?;
        let pushed = repository.push(&repository.name, vec![self.layer, self.config], self.manifest).await;
        pushed.map_err(|error| format!("cannot push {name}: {error}; check the name, and `docker login`"))
    }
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
