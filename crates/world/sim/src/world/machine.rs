//! A node's machine: its disk, its units, its power, and the real host part running on it.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use refit_host::{Advance, Attributes, Disk, Host, Runner, UnitStatus, Wanted};
use refit_model::{
    Digest, Version,
    host::{HostError, HostFacts, Package, STATE_DIR},
    journal::Journal,
    request::{Order, Reply, Request},
    step::{Op, REBOOT_REQUIRED, Step},
    text::chain,
};

use super::{World, control_plane::StaticPods, kubeadm::KUBELET_CONFIG, kubelet, rancher, system::SimulatedSystem};
use crate::{BootEntry, Defect, MemoryDisk, MemoryOs, trace::Fact};

/// What one move of the runner takes, beside the programs that it runs.
const MOVE: Duration = Duration::from_millis(20);
const ETCD_MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";
const ETCD_PORTS: [u16; 2] = [2379, 2381];
/// Starts a manifest, which names nothing but its image.
const IMAGE_KEY: &str = "image: ";

pub struct Machine {
    pub disk: MemoryDisk,
    os: MemoryOs,
    /// As at the origin. What changes is on the disk: the journal, programs and manifests.
    facts: Result<Arc<HostFacts>, HostError>,
    has_power: bool,
    boots: u32,
    units: BTreeMap<String, Unit>,
    has_service: bool,
    service_runs: bool,
    /// Its Node is not Ready anew before that.
    step_ends: Duration,
    /// The step that the trace knows to be active.
    traced_step: Option<String>,
    defect: Option<Defect>,
}

#[derive(Default)]
struct Unit {
    running: bool,
    changes: u32,
}

impl World {
    pub fn probe(&mut self, host: &str) -> Result<HostFacts, HostError> {
        let mut facts = self.reach(host)?.clone();
        for (name, program) in &mut facts.programs {
            if let Some(package) = &mut program.package
                && let Some(version) = self.installed_version(host, name)
                && release_of(package).as_ref() != Some(&version)
            {
                package.version = format!("{}-1.1", version.semantic().replace('-', "~"));
            }
        }
        for (path, pod) in &mut facts.manifests {
            pod.image = self.image_in(host, path).unwrap_or_default();
        }
        Ok(HostFacts { journal: self.journal(host)?, ..facts })
    }

    pub fn reach(&self, host: &str) -> Result<&HostFacts, HostError> {
        match self.machines.get(host).filter(|machine| machine.has_power) {
            Some(machine) => machine.facts.as_deref().map_err(Clone::clone),
            None => Err(HostError::Unreachable("no route to host".to_owned())),
        }
    }

    pub fn stage(&mut self, host: &str, steps: Vec<Step>) -> Result<(), HostError> {
        let blobs = steps.iter().flat_map(Step::blobs).collect();
        if let Reply::Missing { blobs } = self.serve(host, Request::Missing { blobs })? {
            self.send(host, &blobs)?;
        }
        self.serve(host, Request::Stage { steps: steps.clone() })?;
        steps.into_iter().for_each(|step| self.note(Fact::Staged { host: host.to_owned(), step: step.id }));
        Ok(())
    }

    pub fn start(&mut self, host: &str, order: Order) -> Result<Journal, HostError> {
        if let Some(machine) = self.machines.get_mut(host).filter(|machine| !machine.service_runs) {
            machine.step_ends = self.elapsed + self.timings.step.draw(&mut self.random);
        }
        let Reply::Started { journal } = self.serve(host, Request::Start(order))? else {
            return Err(HostError::Failed("the host answered another request".to_owned()));
        };
        self.trace_steps(host, &journal);
        Ok(journal)
    }

    pub fn serve(&mut self, host: &str, request: Request) -> Result<Reply, HostError> {
        match self.on_host(host, |host| Ok(host.serve(request)))? {
            Reply::Fenced { epoch } => Err(HostError::Fenced(epoch)),
            Reply::Failed { error } => Err(HostError::Failed(error)),
            reply => Ok(reply),
        }
    }

    pub fn set_defect(&mut self, host: &str, defect: Option<Defect>) {
        let Some(machine) = self.machines.get_mut(host) else { return };
        let has_failed = machine.units.get(kubelet::UNIT).is_some_and(|unit| !unit.running);
        // systemd keeps trying.
        if std::mem::replace(&mut machine.defect, defect).is_some() && has_failed && machine.has_power {
            self.start_kubelet(host);
        }
    }

    pub fn require_reboot(&self, host: &str) {
        self.disk(host).install(REBOOT_REQUIRED, b"", Attributes::default());
    }

    pub fn cut_power(&mut self, host: &str, outage: Duration) {
        let Some(machine) = self.machines.get_mut(host).filter(|machine| machine.has_power) else { return };
        (machine.has_power, machine.service_runs) = (false, false);
        machine.boots += 1;
        machine.os.boot();
        machine.disk.lose_power(&mut self.random);
        self.note(Fact::PowerCut { host: host.to_owned() });
        self.stop_kubelet(host);
        self.stop_static_pods(host, StaticPods::Both, outage);
        self.unless_rebooted(host, outage, |world, host| {
            world.machines.entry(host.to_owned()).and_modify(|machine| machine.has_power = true);
            world.start_kubelet(host);
            world.wake_service(host);
        });
    }

    /// Its programs are at its kubelet's version, or else at `assumed`, unless a package or its journal says more.
    pub(super) fn add_machine(&mut self, host: &str, facts: Result<Arc<HostFacts>, HostError>, assumed: &Version) {
        let disk = MemoryDisk::default();
        let facts = facts.map(|facts| rancher::with_service_as_kubelet(&facts).map_or(facts, Arc::new));
        if let Ok(facts) = &facts {
            for (folder, name) in
                facts.folders.iter().flat_map(|(folder, names)| names.iter().map(move |name| (folder, name)))
            {
                disk.install(&format!("{folder}/{name}"), b"", Attributes::default());
            }
            let version = self.api.nodes.get(host).and_then(|node| node.kubelet.as_ref()).unwrap_or(assumed).clone();
            let applied = facts.journal.steps.values().flat_map(|entry| entry.step.ops.iter().take(entry.applied));
            for program in facts.programs.values() {
                let packaged = program.package.as_ref().and_then(release_of);
                let original = self.program_of(packaged.as_ref().unwrap_or(&version));
                let contents = applied.clone().filter_map(|op| match op {
                    Op::ReplaceFile { path, content } if *path == program.path => Some(*content),
                    _ => None,
                });
                let newest = contents.chain([original]).max_by_key(|content| self.programs.get(content));
                disk.install(&program.path, &MemoryDisk::stand_in(newest.unwrap_or(original)), Attributes::default());
            }
            for (path, pod) in &facts.manifests {
                disk.install(path, format!("{IMAGE_KEY}{}\n", pod.image).as_bytes(), Attributes::default());
            }
            disk.install(KUBELET_CONFIG, b"", Attributes::default());
            let journal = serde_json::to_vec(&facts.journal).unwrap_or_default();
            disk.install(&format!("{STATE_DIR}/journal.json"), &journal, Attributes::default());
        }
        let machine = Machine {
            os: MemoryOs::new(disk.clone(), BootEntry::default()),
            disk,
            facts,
            has_power: true,
            boots: 0,
            units: BTreeMap::new(),
            has_service: false,
            service_runs: false,
            step_ends: Duration::ZERO,
            traced_step: None,
            defect: None,
        };
        self.machines.insert(host.to_owned(), machine);
    }

    /// For a host that held a slot at the origin: it was staged, its step may be running, and it will be well again.
    pub(super) fn resume_machine(&mut self, host: &str) {
        let blobs: Vec<_> = self.programs.keys().copied().collect();
        if self.send(host, &blobs).is_ok() {
            self.install_service(host);
            self.wake_service(host);
            self.set_own_pods_ready(host, true);
            self.start_kubelet(host);
        }
    }

    pub(super) fn left_of_step(&self, host: &str) -> Duration {
        self.machines.get(host).map_or(Duration::ZERO, |machine| machine.step_ends.saturating_sub(self.elapsed))
    }

    pub(super) fn has_defect(&self, host: &str, defect: &Defect) -> bool {
        self.machines.get(host).is_some_and(|machine| machine.defect.as_ref() == Some(defect))
    }

    /// `None` if the file is no program that is known, as a torn one would be.
    pub(super) fn installed_version(&self, host: &str, program: &str) -> Option<Version> {
        let path = &self.reach(host).ok()?.programs.get(program)?.path;
        self.programs.get(&self.machines.get(host)?.disk.digest(Path::new(path)).ok()?).cloned()
    }

    /// The name of each one's package, and its path.
    pub(super) fn packaged_programs(&self, host: &str) -> Vec<(String, String)> {
        let programs = self.reach(host).into_iter().flat_map(|facts| facts.programs.values());
        programs.filter_map(|program| Some((program.package.as_ref()?.name.clone(), program.path.clone()))).collect()
    }

    /// Atomic and durable for each file, as dpkg is.
    pub(super) fn install_packages(&mut self, host: &str, wanted: Wanted, kept: &Path) {
        let (disk, new) = (self.disk(host), MemoryDisk::stand_in(self.program_of(wanted.version)));
        for (_, path) in self.packaged_programs(host).iter().filter(|(package, _)| wanted.names.contains(package)) {
            let copy = format!("{}{path}", kept.display());
            if let (Err(_), Ok(old)) = (disk.read(Path::new(&copy)), disk.read(Path::new(path))) {
                disk.install(&copy, &old, Attributes::default());
            }
            disk.install(path, &new, Attributes::default());
        }
    }

    pub(super) fn revert_packages(&self, host: &str, kept: &Path) {
        let disk = self.disk(host);
        for (_, path) in self.packaged_programs(host) {
            if let Ok(old) = disk.read(Path::new(&format!("{}{path}", kept.display()))) {
                disk.install(&path, &old, Attributes::default());
            }
        }
    }

    /// Any port that is not etcd's is taken for the kubelet's.
    pub(super) fn listens(&self, host: &str, port: u16) -> bool {
        let manifest = self.reach(host).ok().and_then(|facts| facts.manifests.get(ETCD_MANIFEST));
        let metrics = manifest.and_then(|pod| pod.flags.get("listen-metrics-urls"));
        if ETCD_PORTS.contains(&port) || metrics.is_some_and(|urls| urls.contains(&format!(":{port}"))) {
            self.etcd_member(host).is_ok()
        } else {
            self.unit(host, kubelet::UNIT).running
        }
    }

    pub(super) fn unit(&self, host: &str, name: &str) -> UnitStatus {
        let unit = self.machines.get(host).and_then(|machine| machine.units.get(name));
        unit.map(|unit| UnitStatus { running: unit.running, invocation: unit.changes.to_string() }).unwrap_or_default()
    }

    pub(super) fn set_unit(&mut self, host: &str, name: &str, running: bool) {
        if let Some(machine) = self.machines.get_mut(host) {
            let unit = machine.units.entry(name.to_owned()).or_default();
            *unit = Unit { running, changes: unit.changes + 1 };
        }
    }

    pub(super) fn install_service(&mut self, host: &str) {
        self.machines.entry(host.to_owned()).and_modify(|machine| machine.has_service = true);
    }

    /// Returns whether there is a service to wake.
    pub(super) fn wake_service(&mut self, host: &str) -> bool {
        let Some(machine) = self.machines.get_mut(host).filter(|machine| machine.has_service) else { return false };
        if !std::mem::replace(&mut machine.service_runs, true) {
            self.unless_rebooted(host, MOVE, |world, host| match world.on_host(host, Runner::new) {
                Ok(runner) => world.move_runner(host, runner),
                Err(_) => world.end_service(host),
            });
        }
        true
    }

    pub(super) fn unless_rebooted(
        &mut self,
        host: &str,
        delay: Duration,
        then: impl FnOnce(&mut Self, &str) + 'static,
    ) {
        let boots = |world: &Self, host: &str| world.machines.get(host).map(|machine| machine.boots);
        let (before, host) = (boots(self, host), host.to_owned());
        self.after(delay, move |world| {
            if boots(world, &host) == before {
                then(world, &host);
            }
        });
    }

    fn move_runner(&mut self, host: &str, mut runner: Runner<MemoryDisk>) {
        let changes = |world: &Self| world.machines.get(host).map(|machine| machine.disk.changes());
        let (before, etcd_image) = (changes(self), self.image_in(host, ETCD_MANIFEST));
        let moved = self.on_host(host, |host| Ok((runner.advance(host)?, host.system.spent())));
        if self.image_in(host, ETCD_MANIFEST) != etcd_image {
            self.stop_static_pods(host, StaticPods::Etcd, self.timings.static_pod_restart);
        }
        if self.trace.is_some()
            && changes(self) != before
            && let Ok(journal) = self.journal(host)
        {
            self.trace_steps(host, &journal);
        }
        match moved {
            Ok((Advance::Moved, spent)) => {
                self.unless_rebooted(host, spent + MOVE, |world, host| world.move_runner(host, runner));
            }
            Ok((Advance::Idle, _)) | Err(_) => self.end_service(host),
        }
    }

    /// The digest of any program of this version that is no artifact.
    fn program_of(&mut self, version: &Version) -> Digest {
        let digest = Digest::of(format!("a program of {version}").as_bytes());
        self.programs.insert(digest, version.clone());
        digest
    }

    fn image_in(&self, host: &str, manifest: &str) -> Option<String> {
        let text = String::from_utf8(self.disk(host).read(Path::new(manifest)).ok()?).ok()?;
        Some(text.strip_prefix(IMAGE_KEY)?.trim_end().to_owned())
    }

    pub(super) fn os(&self, host: &str) -> MemoryOs {
        self.machines.get(host).map(|machine| machine.os.clone()).unwrap_or_default()
    }

    fn disk(&self, host: &str) -> MemoryDisk {
        self.machines.get(host).map(|machine| machine.disk.clone()).unwrap_or_default()
    }

    fn end_service(&mut self, host: &str) {
        self.machines.entry(host.to_owned()).and_modify(|machine| machine.service_runs = false);
    }

    fn trace_steps(&mut self, host: &str, journal: &Journal) {
        let active = journal.active().map(|entry| entry.step.id.clone());
        let Some(machine) = self.machines.get_mut(host).filter(|machine| machine.traced_step != active) else { return };
        let ended = std::mem::replace(&mut machine.traced_step, active.clone());
        if let Some(entry) = ended.and_then(|step| journal.steps.get(&step)) {
            self.note(Fact::StepEnded { host: host.to_owned(), step: entry.step.id.clone(), state: entry.state });
        }
        if let Some(step) = active {
            self.note(Fact::StepBegan { host: host.to_owned(), step });
        }
    }

    fn send(&mut self, host: &str, blobs: &[Digest]) -> Result<(), HostError> {
        self.on_host(host, |host| {
            blobs.iter().try_for_each(|&blob| host.receive(blob, &MemoryDisk::stand_in(blob)[..]))
        })
    }

    fn journal(&mut self, host: &str) -> Result<Journal, HostError> {
        self.on_host(host, Host::journal)
    }

    fn on_host<'a, T>(
        &'a mut self,
        name: &'a str,
        call: impl FnOnce(&Host<MemoryDisk, SimulatedSystem<'a>>) -> Result<T, refit_host::Error>,
    ) -> Result<T, HostError> {
        self.reach(name)?;
        let disk = self.disk(name);
        let host = Host { disk, system: SimulatedSystem::new(self, name), state_dir: STATE_DIR.into() };
        call(&host).map_err(|error| HostError::Failed(chain(&error)))
    }
}

/// `v1.34.1` for `1.34.1-1.1`.
fn release_of(package: &Package) -> Option<Version> {
    package.version.split('-').next()?.replace("~rke2", "+rke2").replace('~', "-").parse().ok()
}
