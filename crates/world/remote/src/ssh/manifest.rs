//! A static pod's manifest.

use refit_model::host::StaticPod;
use serde::Deserialize;

pub fn static_pod(manifest: &str) -> Result<StaticPod, String> {
    // Without a snippet, since a manifest can hold credentials.
    let options = serde_saphyr::options! { with_snippet: false };
    let Pod { spec } = serde_saphyr::from_str_with_options(manifest, options).map_err(|error| error.to_string())?;
    let container = spec.containers.into_iter().next().ok_or("it has no container")?;
    let words = container.command.iter().chain(&container.args).flatten();
    let flags = words.filter_map(|word| word.strip_prefix("--")?.split_once('='));
    let on_host = |mount: &Mount| {
        let volume = spec.volumes.iter().flatten().find(|volume| volume.name == mount.name)?;
        let below = mount.sub_path.as_ref().map(|path| format!("/{path}")).unwrap_or_default();
        Some((mount.mount_path.clone(), format!("{}{below}", volume.host_path.as_ref()?.path)))
    };
    Ok(StaticPod {
        mounts: container.volume_mounts.iter().flatten().filter_map(on_host).collect(),
        flags: flags.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        image: container.image,
    })
}

#[derive(Deserialize)]
struct Pod {
    spec: PodSpec,
}

#[derive(Deserialize)]
struct PodSpec {
    containers: Vec<Container>,
    volumes: Option<Vec<Volume>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    name: String,
    host_path: Option<HostPath>,
}

#[derive(Deserialize)]
struct HostPath {
    path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mount {
    name: String,
    mount_path: String,
    sub_path: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Container {
    volume_mounts: Option<Vec<Mount>>,
    image: String,
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
}
