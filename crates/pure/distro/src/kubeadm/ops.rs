//! What each kind of step does on one host.

use std::time::Duration;

use refit_model::{
    Version,
    goal::{Choices, Release},
    host::{HostFacts, Program},
    node::Node,
    step::{Images, NewProgram, Op, Undo, Witness},
};

use super::{
    Config,
    command::{self, Command, KUBE_PROXY, Verb},
    layout::{self, ETCD_MANIFEST, KUBEADM_BACKUPS, KUBELET_FILES, KUBELET_KUBECONFIG},
    programs,
};
use crate::proofs::{self, Kubectl, NodeProof};

/// kubeadm failing this early has changed nothing: its preflight met an API server that was still coming back.
const RETRY_WITHIN_SECONDS: u64 = 45;
const KUBELET_HEALTHY_WITHIN_SECONDS: u64 = 120;
/// What kubeadm allows a static pod.
const ETCD_HEALTHY_WITHIN_SECONDS: u64 = 300;

/// Image archives whose names start so are of no use on a worker.
const CONTROL_PLANE_IMAGES: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// kubeadm renews these only along with etcd, and they last a year.
const ETCD_CERTIFICATES: [&str; 3] = ["etcd-server", "etcd-peer", "etcd-healthcheck-client"];

/// That the static pod runs `version`, and is healthy.
pub(crate) fn etcd_proof(host: &HostFacts, version: &Version) -> Result<[Op; 2], String> {
    let port = layout::etcd_metrics_port(host).ok_or("its etcd serves no metrics on loopback, to prove it by")?;
    let expect = |what: String, path: &str, text: String| Op::Expect {
        what,
        witness: Witness::Loopback { port, path: path.to_owned() },
        text,
        within_seconds: ETCD_HEALTHY_WITHIN_SECONDS,
    };
    let number = format!("{}.{}.{}", version.major, version.minor, version.patch);
    Ok([
        expect(format!("etcd {version}"), "/metrics", format!("etcd_server_version{{server_version=\"{number}\"}} 1")),
        expect("etcd's health".to_owned(), "/health", r#""health":"true""#.to_owned()),
    ])
}

pub(super) fn node_proof(node: &Node, host: &HostFacts, within: Duration) -> Result<NodeProof, String> {
    let as_node = |it: &Program| Kubectl { path: it.path.clone(), kubeconfig: KUBELET_KUBECONFIG.to_owned() };
    let kubectl = host.programs.get("kubectl").map(as_node);
    let health = layout::kubelet_health_port(host).map(|port| proofs::kubelet_health(port, within.as_secs()));
    let mut ops = Vec::from_iter(health);
    if node.is_control_plane() {
        let kubectl = kubectl.as_ref().ok_or("it has no kubectl to ask its API server with; install one")?;
        let (address, port) = layout::api_server(host).ok_or("its API server's manifest is missing")?;
        let address = if address.contains(':') { format!("[{address}]") } else { address };
        // The certificate need not name the address that it is bound to.
        let flags = [&format!("--server=https://{address}:{port}"), "--tls-server-name=kubernetes"];
        ops.push(kubectl.api_server_ready(&flags, within));
    }
    ops.extend(kubectl.map(|kubectl| kubectl.node_ready_in_this_boot(&node.name, within)));
    Ok(NodeProof { unit: layout::KUBELET_UNIT.to_owned(), ops })
}

/// The old kubeadm finds its manifests in place, and brings back its configuration, kube-proxy and CoreDNS.
pub(super) fn reconfiguration(version: &Version, choices: &Choices, host: &HostFacts) -> Option<Op> {
    let Command { args, files } =
        command::upgrade(Verb::Apply, version, &Choices { keep_etcd: true, ..choices.clone() });
    let argv = std::iter::once(host.programs.get("kubeadm")?.path.clone()).chain(args).collect();
    Some(Op::Run {
        argv,
        files,
        undo: Undo::Impossible,
        writes: Vec::new(),
        retry_within_seconds: RETRY_WITHIN_SECONDS,
    })
}

fn imports(release: &Release, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Op> {
    let archives = release.image_archives().filter(move |archive| wanted(&archive.name));
    archives.map(|archive| Op::ImportImage { name: archive.name.clone(), archive: archive.digest })
}

/// One host in one hop.
pub(super) struct Host<'a> {
    pub name: &'a str,
    pub facts: &'a HostFacts,
    pub config: Config<'a>,
    pub release: &'a Release,
    pub choices: &'a Choices,
}

impl Host<'_> {
    /// Patches of one etcd minor share their data, so this is an edit of the manifest that can be undone.
    pub fn etcd_stop(&self, stop: &Version) -> Result<Vec<Op>, String> {
        let image = layout::etcd_image(self.facts).ok_or("its etcd manifest has no image with a version")?;
        if image.version >= *stop {
            return Ok(Vec::new());
        }
        let (proof, edit) = (etcd_proof(self.facts, stop)?, image.edit_to(stop));
        Ok(imports(self.release, |name| name.starts_with("etcd")).chain(edit).chain(proof).collect())
    }

    pub fn api_server(&self, verb: Verb) -> Result<Vec<Op>, String> {
        let kept_etcd = layout::etcd_image(self.facts).filter(|_| self.choices.keep_etcd).map(|image| image.tag);
        let images = Images::ListedBy {
            program: self.new_kubeadm()?,
            args: ["config", "images", "list", "--config", "/dev/stdin"].map(String::from).into(),
            input: self.config.for_listing_images(&self.release.version, kept_etcd, |phase| self.skips(phase)),
        };
        let mut ops: Vec<_> =
            imports(self.release, |_| true).chain([Op::PullImages { images, through: None }]).collect();
        ops.extend(self.install(&["kubeadm"])?);
        let renews = !command::turns_off(self.choices, "certificateRenewal");
        let (undo, written) = (Undo::RestoreFiles(layout::versioned_files()), layout::also_written(self.facts, renews));
        ops.extend([Op::PointOfNoReturn, self.kubeadm(self.upgrade(verb), undo, written)?]);
        if self.choices.keep_etcd && renews && self.facts.manifests.contains_key(ETCD_MANIFEST) {
            for certificate in ETCD_CERTIFICATES {
                let args = ["certs", "renew", certificate].map(String::from).into();
                ops.push(self.kubeadm(Command { args, files: Default::default() }, Undo::Impossible, Vec::new())?);
            }
        }
        Ok(ops)
    }

    /// It may have sat the `earlier` hops out.
    pub fn worker(&self, earlier: &[Release], ready_within: Duration) -> Result<Vec<Op>, String> {
        let mut ops = Vec::new();
        // kube-proxy moves on every node at once, with each hop's last API server, long before this step runs.
        for release in earlier.iter().chain([self.release]) {
            ops.extend(imports(release, |name| !CONTROL_PLANE_IMAGES.iter().any(|image| name.starts_with(image))));
            let images = Images::Named(vec![self.config.image("kube-proxy", &release.version)]);
            ops.extend((!self.skips(KUBE_PROXY)).then_some(Op::PullImages { images, through: None }));
        }
        ops.extend(self.install(&["kubeadm"])?);
        let undo = Undo::RestoreFiles(KUBELET_FILES.map(String::from).into());
        ops.push(self.kubeadm(self.upgrade(Verb::Node), undo, vec![KUBEADM_BACKUPS.to_owned()])?);
        ops.extend(self.kubelet(ready_within)?);
        Ok(ops)
    }

    pub fn kubelet(&self, ready_within: Duration) -> Result<Vec<Op>, String> {
        let mut ops = self.install(&["kubelet", "kubectl"])?;
        let (unit, may_reboot) = (layout::KUBELET_UNIT.to_owned(), self.choices.reboot_if_required);
        // The restart comes first, so that a kubelet which cannot start costs no reboot.
        ops.push(Op::RestartUnit { unit: unit.clone(), within_seconds: 120 });
        ops.extend(may_reboot.then_some(Op::RebootIfRequired { unit, within_seconds: ready_within.as_secs() }));
        let health_port = layout::kubelet_health_port(self.facts);
        ops.extend(health_port.map(|port| proofs::kubelet_health(port, KUBELET_HEALTHY_WITHIN_SECONDS)));
        if let Ok(Program { path, .. }) = self.program("kubectl") {
            let kubectl = Kubectl { path: path.clone(), kubeconfig: KUBELET_KUBECONFIG.to_owned() };
            ops.push(kubectl.node_ready(self.name, &self.release.version.core(), may_reboot, ready_within));
        }
        Ok(ops)
    }

    pub fn upgrade(&self, verb: Verb) -> Command {
        command::upgrade(verb, &self.release.version, self.choices)
    }

    pub fn new_kubeadm(&self) -> Result<NewProgram, String> {
        let Program { path, package } = self.program("kubeadm")?;
        Ok(match package {
            Some(package) => NewProgram::Packaged {
                package: package.name.clone(),
                version: self.release.version.clone(),
                path: path.clone(),
            },
            None => NewProgram::Blob(self.artifact("kubeadm")?),
        })
    }

    fn skips(&self, addon: &str) -> bool {
        self.choices.kubeadm_skip_phases.iter().any(|phase| phase == addon || phase == "addon")
    }

    /// Each in the way that it was installed: a file that a package owns is never copied over.
    fn install(&self, names: &[&str]) -> Result<Vec<Op>, String> {
        let (programs, mut ops, mut packages) = (programs::of(self.facts)?, Vec::new(), Vec::new());
        for (name, program) in names.iter().filter_map(|name| programs.get_key_value(name)) {
            match &program.package {
                Some(package) => packages.push(package.name.clone()),
                None => ops.push(Op::ReplaceFile { path: program.path.clone(), content: self.artifact(name)? }),
            }
        }
        if !packages.is_empty() {
            ops.push(Op::InstallPackages { names: packages, version: self.release.version.clone() });
        }
        Ok(ops)
    }

    fn kubeadm(&self, Command { args, files }: Command, undo: Undo, writes: Vec<String>) -> Result<Op, String> {
        let argv = std::iter::once(self.program("kubeadm")?.path.clone()).chain(args).collect();
        Ok(Op::Run { argv, files, undo, writes, retry_within_seconds: RETRY_WITHIN_SECONDS })
    }

    fn program(&self, name: &str) -> Result<&Program, String> {
        programs::of(self.facts)?.get(name).copied().ok_or_else(|| format!("{name} was not found"))
    }

    fn artifact(&self, program: &str) -> Result<refit_model::Digest, String> {
        crate::program_in(self.release, program, &self.facts.arch)
    }
}
