//! `kubeadm upgrade apply` and `kubeadm upgrade node`.

use std::{path::Path, sync::Arc, time::Duration};

use refit_host::Disk;
use refit_model::Version;

use super::{World, control_plane::StaticPods};
use crate::Defect;

pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
const VERSION_KEY: &str = "kubernetesVersion";

impl World {
    /// Returns how long it takes, and puts on the agenda what it does in that time.
    pub(super) fn run_kubeadm(&mut self, host: &str, args: &[String]) -> Result<Duration, String> {
        if self.has_defect(host, &Defect::KubeadmFails) {
            return Err("[preflight] Some fatal errors occurred".to_owned());
        }
        if !self.api_is_up() {
            return Err("unable to fetch the kubeadm-config ConfigMap: connection refused".to_owned());
        }
        let own = self.installed_version(host, "kubeadm").ok_or("exec format error")?;
        let words: Vec<&str> = args.iter().map(String::as_str).collect();
        let command = words.iter().position(|word| *word == "upgrade").unwrap_or(0);
        let (target, is_first) = match &words[command..] {
            // With a configuration file, the target may be named only there.
            ["upgrade", "apply", rest @ ..] => {
                (rest.iter().find_map(|word| word.parse::<Version>().ok()).unwrap_or(own.clone()), true)
            }
            // It goes no further than the first node has recorded.
            ["upgrade", "node", ..] => (self.recorded_version().filter(|it| *it < own).unwrap_or(own.clone()), false),
            _ => return Err(format!("the simulator does not know `kubeadm {}`", words.join(" "))),
        };
        if target > own {
            return Err(format!("{target} is higher than the kubeadm version {own}; upgrade kubeadm first"));
        }
        self.write_kubelet_config(host, &target).map_err(|error| format!("cannot write {KUBELET_CONFIG}: {error}"))?;
        if !self.is_control_plane(host) {
            return Ok(Duration::from_secs(1));
        }

        // It waits for each pod to come back, so it never ends before they have.
        let restart = self.timings.static_pod_restart;
        let pause = self.timings.kubeadm.saturating_sub(2 * restart) / 3;
        let total = 3 * pause + 2 * restart;
        if !words.contains(&"--etcd-upgrade=false") {
            self.unless_rebooted(host, pause, move |world, host| {
                world.stop_static_pods(host, StaticPods::Etcd, restart)
            });
        }
        let version = target.clone();
        self.unless_rebooted(host, 2 * pause + restart, |world, host| world.upgrade_api_server(host, version));
        if is_first {
            self.unless_rebooted(host, total, move |world, _| world.record_version(&target));
        }
        Ok(total)
    }

    fn recorded_version(&self) -> Option<Version> {
        self.api.kubeadm.as_ref()?.get(VERSION_KEY)?.as_str()?.parse().ok()
    }

    fn record_version(&mut self, version: &Version) {
        if let Some(config) = self.api.kubeadm.as_mut().and_then(|config| Arc::make_mut(config).as_object_mut()) {
            config.insert(VERSION_KEY.to_owned(), version.to_string().into());
        }
    }

    /// Neither atomically nor synced, as kubeadm does it.
    fn write_kubelet_config(&self, host: &str, version: &Version) -> std::io::Result<()> {
        let Some(machine) = self.machines.get(host) else { return Ok(()) };
        machine.disk.remove(Path::new(KUBELET_CONFIG))?;
        machine.disk.create(Path::new(KUBELET_CONFIG), &mut version.to_string().as_bytes())
    }
}
