//! The container runtime that the kubelet uses, and its images.

use std::{fs, path::Path, time::Duration};

use refit_model::{net::is_registry, step::Crictl};

use super::program::{Program, is_installed};
use crate::{Contained, Error};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const DEFAULT_SOCKETS: [&str; 2] = ["/run/containerd/containerd.sock", "/run/crio/crio.sock"];
const CONTAINER: &str = "refit-step";
const HOSTS_DIR: &str = "--hosts-dir=/etc/containerd/certs.d";
/// Files that may name the socket, and the setting in each. The one that the kubelet heeds most comes first.
const SETTINGS: [(&str, &str); 6] = [
    ("/etc/default/kubelet", "--container-runtime-endpoint"),
    ("/etc/sysconfig/kubelet", "--container-runtime-endpoint"),
    ("/var/lib/kubelet/kubeadm-flags.env", "--container-runtime-endpoint"),
    ("/var/lib/kubelet/instance-config.yaml", "containerRuntimeEndpoint"),
    ("/var/lib/kubelet/config.yaml", "containerRuntimeEndpoint"),
    ("/etc/crictl.yaml", "runtime-endpoint"),
];

pub struct Runtime {
    socket: String,
    crictl: Option<String>,
}

impl Runtime {
    pub fn find(given: Option<&Crictl>) -> Result<Self, Error> {
        if let Some(Crictl { path, socket }) = given {
            return Ok(Self { socket: socket.clone(), crictl: Some(path.clone()) });
        }
        let named = SETTINGS.iter().find_map(|(file, setting)| socket_in(&fs::read_to_string(file).ok()?, setting));
        let default = || DEFAULT_SOCKETS.into_iter().find(|socket| Path::new(socket).exists()).map(str::to_owned);
        let socket = named.or_else(default).ok_or_else(|| {
            Error::Runtime("found no container runtime; name its socket as runtime-endpoint in /etc/crictl.yaml".into())
        })?;
        Ok(Self { socket, crictl: is_installed("crictl").then(|| "crictl".to_owned()) })
    }

    pub fn import(&self, archive: &Path) -> Result<(), Error> {
        let importer = if self.socket.contains("crio") && is_installed("podman") {
            Program::new("podman").args(["load", "--input"])
        } else {
            self.ctr("import an image archive", "ctr for containerd or podman for CRI-O")?.args(["images", "import"])
        };
        importer.args([archive]).timeout(TRANSFER_TIMEOUT).output().map(drop)
    }

    pub fn has(&self, image: &str) -> Result<bool, Error> {
        if let Some(crictl) = self.crictl() {
            // Should the runtime be down, the pull that follows says so.
            return Ok(crictl.args(["inspecti", image]).output().is_ok());
        }
        let (listed, wanted) =
            (self.ctr("list images", "crictl")?.args(["images", "list", "--quiet"]).output()?, full_name(image));
        Ok(listed.lines().any(|name| name == wanted))
    }

    pub fn pull(&self, image: &str) -> Result<(), Error> {
        let puller = match self.crictl() {
            Some(crictl) => crictl.args(["pull", image]),
            None => {
                let args = ["images", "pull", HOSTS_DIR, &full_name(image)];
                self.ctr("pull images", "crictl")?.args(args)
            }
        };
        puller.called(format!("the pull of {image}")).timeout(TRANSFER_TIMEOUT).output().map(drop)
    }

    /// ctr can ask for the manifest alone. The CRI cannot, and only the runtime knows its mirrors, logins and proxy.
    pub fn try_pulling(&self, image: &str) -> Result<(), Error> {
        // Its own limit is 2 s, which a busy runtime misses.
        let crictl =
            |args: &[&str]| self.crictl().map(|it| it.args(["--timeout=100s"]).args(args).output()).transpose();
        let Some(before) = crictl(&["images", "--quiet"])? else {
            let args = ["content", "fetch-object", HOSTS_DIR, &full_name(image)];
            return self
                .ctr("pull images", "crictl")?
                .args(args)
                .called(format!("the pull of {image}"))
                .output()
                .map(drop);
        };
        self.pull(image)?;
        let status = crictl(&["inspecti", "--output=json", image]).ok().flatten().unwrap_or_default();
        let status: serde_json::Value = serde_json::from_str(&status).unwrap_or_default();
        // An image is removed with all its names, so one that was here under another name stays.
        if let Some(id) = status["status"]["id"].as_str().filter(|id| !before.lines().any(|known| known == *id)) {
            // One that will not go is no reason to hold the upgrade up, and the kubelet collects it.
            crictl(&["rmi", id]).ok();
        }
        Ok(())
    }

    /// What runs a program from an image. The CRI could do that only within a pod.
    pub fn container(&self, image: &str, run: &Contained<'_>) -> Result<Program, Error> {
        let (variable, shared) = (format!("--env={}", run.variable), run.shared.map(Path::display));
        let (program, args) = run.argv.split_first().ok_or(Error::NoProgram)?;
        let engine = [("crio", "podman"), ("cri-dockerd", "docker")];
        let container =
            match engine.into_iter().find(|(runtime, tool)| self.socket.contains(runtime) && is_installed(tool)) {
                Some((_, tool)) => {
                    // A run that was cut short has left its container.
                    Program::new(tool).args(["rm", "--force", CONTAINER]).output().ok();
                    let options =
                        ["run", "--rm", "--network=none", "--user=0", "--security-opt=label=disable", &variable];
                    let volumes = shared.map(|path| format!("--volume={path}:{path}"));
                    Program::new(tool).args(options).args(volumes).args([
                        "--name",
                        CONTAINER,
                        "--entrypoint",
                        program,
                        image,
                    ])
                }
                None => {
                    let ctr = || self.ctr("run etcd's tool from its image", "ctr, podman or docker");
                    ctr()?.args(["tasks", "delete", "--force", CONTAINER]).output().ok();
                    ctr()?.args(["containers", "delete", CONTAINER]).output().ok();
                    let mounts = shared.map(|path| format!("--mount=type=bind,src={path},dst={path},options=rbind:rw"));
                    ctr()?.args(["run", "--rm", &variable]).args(mounts).args([&full_name(image), CONTAINER, program])
                }
            };
        Ok(container.args(args).called(format!("{program} from {image}")))
    }

    fn crictl(&self) -> Option<Program> {
        let endpoint = format!("unix://{}", self.socket);
        let args = ["--runtime-endpoint", &endpoint, "--image-endpoint", &endpoint];
        self.crictl.as_ref().map(|crictl| Program::new(crictl).args(args))
    }

    /// In the namespace that the kubelet sees.
    fn ctr(&self, purpose: &str, remedy: &str) -> Result<Program, Error> {
        let is_other_runtime = ["crio", "cri-dockerd"].iter().any(|name| self.socket.contains(name));
        if is_other_runtime || !is_installed("ctr") {
            return Err(Error::Runtime(format!(
                "cannot {purpose} for the runtime at {}: it takes {remedy}",
                self.socket
            )));
        }
        Ok(Program::new("ctr").args(["--address", &self.socket, "--namespace", "k8s.io"]))
    }
}

/// The value of a flag or a YAML key, as a path.
fn socket_in(text: &str, setting: &str) -> Option<String> {
    text.lines().filter(|line| !line.trim_start().starts_with('#')).find_map(|line| {
        let value = line.split_once(setting)?.1.trim_start_matches([':', '=', ' ', '"', '\'']);
        let value = value.split([' ', '"', '\'']).next()?.trim_start_matches("unix://");
        value.starts_with('/').then(|| value.to_owned())
    })
}

/// The name under which containerd's CRI plugin keeps an image, since ctr fills in no defaults.
fn full_name(image: &str) -> String {
    let image = match image.split_once('/') {
        Some((registry, _)) if is_registry(registry) => image.to_owned(),
        Some(_) => format!("docker.io/{image}"),
        None => format!("docker.io/library/{image}"),
    };
    let is_pinned = image.rsplit('/').next().is_some_and(|name| name.contains(':'));
    if is_pinned { image } else { format!("{image}:latest") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_socket_is_found_in_flags_and_in_yaml_but_not_in_comments() {
        let flags = "KUBELET_KUBEADM_ARGS=\"--container-runtime-endpoint=unix:///data/c.sock --v=2\"";
        assert_eq!(socket_in(flags, "--container-runtime-endpoint").unwrap(), "/data/c.sock");
        let yaml = "# runtime-endpoint: unix:///old.sock\nruntime-endpoint: \"unix:///data/c.sock\"\n";
        assert_eq!(socket_in(yaml, "runtime-endpoint").unwrap(), "/data/c.sock");
        assert_eq!(socket_in("containerRuntimeEndpoint: \"\"\n", "containerRuntimeEndpoint"), None);
    }

    #[test]
    fn short_image_names_get_the_defaults_that_the_kubelet_gives_them() {
        assert_eq!(full_name("busybox"), "docker.io/library/busybox:latest");
        assert_eq!(full_name("coredns/coredns:1.12"), "docker.io/coredns/coredns:1.12");
        assert_eq!(full_name("mirror:5000/pause"), "mirror:5000/pause:latest");
    }
}
