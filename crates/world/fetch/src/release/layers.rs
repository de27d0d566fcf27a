//! Takes a release's files out of an image's layers. Nothing is written to a disk.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use refit_model::text::size;
use refit_release::{FOLDER, Files};
use serde_json::Value;

use super::{MAX_BYTES, MAX_FILES};
use crate::oci::Repository;

/// Room for a base image below the manifests.
const MAX_LAYER_BYTES: u64 = 256 << 20;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
const MAX_LAYERS: usize = 128;

pub(super) async fn unpack(repository: &Repository, manifest: &Value) -> Result<Files, String> {
    let layers = manifest["layers"].as_array().filter(|layers| layers.len() <= MAX_LAYERS);
    let mut files = Files::new();
    for layer in layers.ok_or(format!("it is no image of up to {MAX_LAYERS} layers"))? {
        let blob = repository.blob(layer, MAX_LAYER_BYTES).await?;
        let laid =
            tokio::task::spawn_blocking(move || lay_over(files, &blob)).await.map_err(io::Error::other).flatten();
        files = laid.map_err(|error| format!("a layer cannot be read as tar or tar.gz: {error}"))?;
    }
    Ok(files)
}

fn lay_over(mut below: Files, layer: &[u8]) -> io::Result<Files> {
    let plain: Box<dyn Read> =
        if layer.starts_with(&[0x1f, 0x8b]) { Box::new(MultiGzDecoder::new(layer)) } else { Box::new(layer) };
    let (mut own, mut room) = (Files::new(), MAX_BYTES.saturating_sub(below.values().map(|it| it.len() as u64).sum()));
    for entry in tar::Archive::new(plain.take(MAX_UNPACKED_BYTES)).entries()? {
        let mut entry = entry?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        match *Vec::from_iter(path.split('/').filter(|part| !matches!(*part, "" | "."))) {
            [gone] if gone.strip_prefix(".wh.") == Some(FOLDER) => below.clear(),
            [FOLDER, ".wh..wh..opq"] => below.clear(),
            [FOLDER, name] if let Some(gone) = name.strip_prefix(".wh.") => _ = below.remove(gone),
            [FOLDER, name] if entry.header().entry_type().is_file() => {
                let too_much =
                    || io::Error::other(format!("it has more than {} or {MAX_FILES} files", size(MAX_BYTES)));
                room = room
                    .checked_sub(entry.size())
                    .filter(|_| own.len() + below.len() < MAX_FILES)
                    .ok_or_else(too_much)?;
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes)?;
                own.insert(name.to_owned(), bytes);
            }
            [FOLDER, name] if !entry.header().entry_type().is_dir() => {
                return Err(io::Error::other(format!("{name} is a link or a device")));
            }
            _ => {}
        }
    }
    below.append(&mut own);
    Ok(below)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer(paths: &[&str]) -> Vec<u8> {
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        for path in paths {
            let mut header = tar::Header::new_gnu();
            header.set_size(1);
            tar.append_data(&mut header, path, &b"x"[..]).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn a_later_layer_adds_and_removes_and_other_folders_do_not_count() {
        let base = layer(&["./release-manifests/a", "release-manifests/b", "release-manifests/deep/c", "etc/d"]);
        let base = lay_over(Files::new(), &base).unwrap();
        let names = |paths| Vec::from_iter(lay_over(base.clone(), &layer(paths)).unwrap().into_keys());
        assert_eq!(names(&["release-manifests/.wh.a", "release-manifests/e"]), ["b", "e"]);
        assert_eq!(names(&["release-manifests/e", "release-manifests/.wh..wh..opq"]), ["e"]);
    }
}
