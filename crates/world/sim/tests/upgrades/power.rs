//! The real journal and file code, with the power lost at every operation on the disk.

mod configuration;
mod snapshots;
mod way_back;

use std::{cell::Cell, collections::BTreeMap, path::Path, time::Duration};

use refit_host::{
    Attributes, Contained, Disk, Error, Host, Os, Packages, Repository, System, UnitCommand, UnitStatus, Wanted,
};
use refit_model::{
    Digest, Version,
    journal::{Entry, StepState},
    request::{Order, Reply, Request},
    step::{Crictl, Op, Step, Undo},
};
use refit_sim::{BootEntry, MemoryDisk, MemoryOs};
use snapshots::Shelf;

const PROGRAMS: [&str; 2] = ["/usr/bin/kubeadm", "/usr/bin/kubelet"];
const CONFIG: &str = "/var/lib/kubelet/config.yaml";
const ADDED: &str = "/var/lib/kubelet/instance-config.yaml";
const MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";
const SOURCES: &str = "/etc/apt/sources.list.d/kubernetes.list";
const OLD_ARCHIVE: &str = "/var/lib/images/old.tar";
/// One replaces a file, and the other has no folder yet.
const NEW_ARCHIVES: [&str; 2] = ["/var/lib/images/same.tar", "/var/lib/more-images/new.tar"];
/// Each with its old text and its new.
const EDITED: [(&str, &str, &str); 2] = [
    (MANIFEST, "image: etcd:3.5.2\n", "image: etcd:3.5.26\n"),
    (SOURCES, "deb file:/v1.33/ /\n", "deb file:/v1.34/ /\n"),
];
const OLD: &[u8] = b"the old content";
const NEW: &[u8] = b"the new content";

/// Its program writes the two configuration files carelessly, and its unit runs whichever kubelet is installed.
#[derive(Default)]
struct Machine {
    disk: MemoryDisk,
    snapshots: Shelf,
    os: MemoryOs,
    new_kubelet_starts: bool,
    now: Cell<Duration>,
    restarts: Cell<u32>,
    ran: Cell<bool>,
    reboots: Cell<u32>,
    is_going_down: Cell<bool>,
    /// Each ends as a loss of power would.
    shutdowns_fail: Cell<bool>,
}

impl System for Machine {
    fn now(&self) -> Duration {
        self.now.get()
    }

    /// Time flies, so that waiting takes few moves.
    fn pause(&self, _: Duration) {
        self.now.set(self.now() + Duration::from_secs(60));
    }

    fn run(&self, _: &[String], _: Duration) -> Result<(), Error> {
        self.ran.set(true);
        let write = |path| self.disk.remove(path).and_then(|()| self.disk.create(path, &mut &NEW[..]));
        let written = [CONFIG, ADDED].map(Path::new).into_iter().try_for_each(write);
        written.map_err(|error| Error::Program { program: "kubeadm".to_owned(), failure: error.to_string() })
    }

    fn os(&self) -> &impl Os {
        &self.os
    }

    fn boot_id(&self) -> Result<String, Error> {
        Ok(self.os.boot_id())
    }

    fn reboot(&self) -> Result<(), Error> {
        self.disk.sync(Path::new("/")).map_err(|error| Error::Runtime(error.to_string()))?;
        self.reboots.set(self.reboots.get() + 1);
        self.is_going_down.set(true);
        Ok(())
    }

    fn command_unit(&self, unit: &str, _: UnitCommand, _: Duration) -> Result<(), Error> {
        self.restart_unit(unit)
    }

    fn restart_unit(&self, _: &str) -> Result<(), Error> {
        self.restarts.set(self.restarts.get() + 1);
        Ok(())
    }

    fn stop_unit(&self, _: &str) -> Result<(), Error> {
        unreachable!("the step restores nothing")
    }

    fn release_unit(&self, _: &str) -> Result<(), Error> {
        unreachable!("the step restores nothing")
    }

    fn run_unit_once(&self, _: &str, _: &Path, _: &[String], _: Duration) -> Result<(), Error> {
        unreachable!("the step restores nothing")
    }

    fn end_program(&self, _: &str, _: u16) -> Result<(), Error> {
        unreachable!("the step restores nothing")
    }

    fn run_in_image(&self, _: &str, _: &Contained<'_>, _: Duration) -> Result<(), Error> {
        unreachable!("the step restores nothing")
    }

    fn unit_status(&self, _: &str) -> Result<UnitStatus, Error> {
        let is_old = self.disk.read(Path::new(PROGRAMS[1])).is_ok_and(|it| it == OLD) && self.snapshots.runs_previous();
        let running = self.new_kubelet_starts || is_old;
        Ok(UnitStatus { running, invocation: self.restarts.get().to_string() })
    }

    fn unit_error(&self, _: &str, _: Duration) -> Option<String> {
        None
    }

    fn ask(&self, _: &Path, _: &[String], _: &[String], _: &str) -> Result<String, Error> {
        unreachable!("the step has no images")
    }

    fn answers(&self, _: u16, _: &str, _: &str) -> Result<(), String> {
        unreachable!("the step expects nothing")
    }

    fn packages(&self) -> &impl Packages {
        self
    }

    fn snapshots(&self) -> &impl refit_host::Snapshots {
        &self.snapshots
    }

    fn import_images(&self, _: &Path) -> Result<(), Error> {
        unreachable!("the step has no images")
    }

    fn has_image(&self, _: &str, _: Option<&Crictl>) -> Result<bool, Error> {
        unreachable!("the step has no images")
    }

    fn pull_image(&self, _: &str, _: Option<&Crictl>) -> Result<(), Error> {
        unreachable!("the step has no images")
    }

    fn install_service(&self) -> Result<(), Error> {
        Ok(())
    }

    fn wake_service(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// Only its repository is on the disk.
impl Packages for Machine {
    fn owner(&self, _: &Path) -> Result<Option<String>, Error> {
        Ok(None)
    }

    fn fetch(&self, _: Wanted, _: &Path) -> Result<(), Error> {
        Ok(())
    }

    fn repository(&self, _: Wanted, _: &Path) -> Result<Option<Repository>, Error> {
        Ok(Some(repository()))
    }

    fn unpack(&self, _: &str, _: &Version, _: &Path, _: &Path) -> Result<(), Error> {
        unreachable!("the step has no images")
    }

    fn install(&self, _: Wanted, _: &Path, _: &Path, _: Duration) -> Result<(), Error> {
        Ok(())
    }

    fn revert(&self, _: &Path) -> Result<(), Error> {
        Ok(())
    }
}

struct Trial {
    host: Host<MemoryDisk, Machine>,
    order: Order,
    is_staged: bool,
    /// The outcome that the host has told of, which it must never take back.
    told: Option<StepState>,
}

fn attributes() -> Attributes {
    Attributes { owner: 1, group: 2, mode: 0o4755, extended: vec![(b"security.selinux".to_vec(), b"bin_t".to_vec())] }
}

fn repository() -> Repository {
    Repository { file: SOURCES.to_owned(), address: "file:/v1.34/".to_owned() }
}

fn archive_ops() -> [Op; 3] {
    let [same, new] = NEW_ARCHIVES.map(|path| Op::PlaceFile { path: path.into(), content: Digest::of(NEW) });
    [same, new, Op::RemoveFile { path: OLD_ARCHIVE.into() }]
}

impl Trial {
    fn new(new_kubelet_starts: bool, undo: &Undo) -> Self {
        let disk = MemoryDisk::default();
        PROGRAMS
            .into_iter()
            .chain([CONFIG, OLD_ARCHIVE, NEW_ARCHIVES[0]])
            .for_each(|path| disk.install(path, OLD, attributes()));
        EDITED.into_iter().for_each(|(path, old, _)| disk.install(path, old.as_bytes(), attributes()));
        let [kubeadm, kubelet] = PROGRAMS.map(|path| Op::ReplaceFile { path: path.into(), content: Digest::of(NEW) });
        let run = Op::Run {
            writes: Vec::new(),
            argv: vec!["kubeadm".to_owned()],
            files: BTreeMap::new(),
            undo: undo.clone(),
            retry_within_seconds: 0,
        };
        let edit = Op::EditFile { path: MANIFEST.into(), from: "etcd:3.5.2".into(), to: "etcd:3.5.26".into() };
        let install = Op::InstallPackages { names: vec!["kubectl".into()], version: Version::new(1, 34, 1) };
        let restart = Op::RestartUnit { unit: "kubelet".into(), within_seconds: 120 };
        let step = Step {
            id: "step".to_owned(),
            ops: [kubeadm, run, edit, install].into_iter().chain(archive_ops()).chain([kubelet, restart]).collect(),
        };
        let os = MemoryOs::new(disk.clone(), BootEntry { arguments: vec!["quiet".into()], image: "old-image".into() });
        let snapshots = Shelf::on(disk.clone());
        let system = Machine { disk: disk.clone(), snapshots, os, new_kubelet_starts, ..Machine::default() };
        let host = Host { disk, system, state_dir: "/var/lib/refit".into() };
        Self { host, order: Order { step, epoch: 1, attempt: 1, timeout_seconds: 3600 }, is_staged: false, told: None }
    }

    /// Does as an engine would, and returns `None` as soon as the disk fails.
    fn proceed(&mut self) -> Option<StepState> {
        if !self.is_staged {
            self.host.receive(Digest::of(NEW), NEW).ok()?;
            self.is_staged = self.host.serve(Request::Stage { steps: vec![self.order.step.clone()] }) == Reply::Done;
        }
        loop {
            let Reply::Started { journal } = self.host.serve(Request::Start(self.order.clone())) else { return None };
            if journal.active().is_none() {
                let entry = &journal.steps["step"];
                assert_eq!((entry.runs, entry.state), (1, *self.told.get_or_insert(entry.state)));
                return self.told;
            }
            assert_eq!(self.told, None, "the step is running again");
            self.host.resume().ok()?;
        }
    }

    fn proceed_until(&mut self, changes: usize) {
        self.host.disk.fail_at(Some(self.host.disk.changes() + changes));
        self.proceed();
        self.host.disk.fail_at(None);
    }

    fn lose_power(&self, random: &mut fastrand::Rng) {
        self.host.disk.lose_power(random);
        for path in PROGRAMS {
            assert!([OLD, NEW].contains(&&self.content(path).unwrap()[..]), "{path} is torn");
            assert_eq!(self.host.disk.attributes(Path::new(path)).unwrap(), attributes(), "{path}");
        }
        for (path, old, new) in EDITED {
            assert!([old, new].map(str::as_bytes).contains(&&self.content(path).unwrap()[..]), "{path} is torn");
            assert_eq!(self.host.disk.attributes(Path::new(path)).unwrap(), attributes(), "{path}");
        }
        let mut pods = self.host.disk.list(Path::new(MANIFEST).parent().unwrap()).unwrap();
        pods.retain(|path| !path.file_name().unwrap().to_string_lossy().starts_with('.'));
        assert_eq!(pods, [Path::new(MANIFEST)], "the kubelet would run a draft");
        let (journal, ops) = (self.host.journal().unwrap(), &self.order.step.ops);
        if self.host.system.ran.get() && matches!(ops[1], Op::Run { undo: Undo::Impossible, .. }) {
            assert!(journal.steps["step"].forward_only, "the point of no return was passed unmarked");
        }
    }

    fn content(&self, path: &str) -> Option<Vec<u8>> {
        self.host.disk.read(Path::new(path)).ok()
    }

    fn assert_archives_are(&self, new: bool) {
        let found = [OLD_ARCHIVE, NEW_ARCHIVES[0], NEW_ARCHIVES[1]].map(|path| self.content(path));
        let expected = if new { [None, Some(NEW), Some(NEW)] } else { [Some(OLD), Some(OLD), None] };
        assert_eq!(found.each_ref().map(Option::as_deref), expected);
    }

    fn assert_ends(&mut self, outcome: StepState, random: &mut fastrand::Rng) {
        assert_eq!(self.proceed(), Some(outcome));
        self.lose_power(random);
        assert_eq!(self.proceed(), Some(outcome));
        let expected = if outcome == StepState::Reverted { OLD } else { NEW };
        assert!(PROGRAMS.iter().all(|path| self.content(path).unwrap() == expected));
        for (path, old, new) in EDITED {
            assert_eq!(self.content(path).unwrap(), if expected == OLD { old } else { new }.as_bytes(), "{path}");
        }
        if matches!(self.order.step.ops[1], Op::Run { undo: Undo::RestoreFiles(_), .. }) {
            assert_eq!(self.content(CONFIG).unwrap(), expected);
            assert_eq!(self.content(ADDED).unwrap(), NEW, "an added file stays");
        }
        self.assert_archives_are(expected == NEW);
        let paths = self.host.disk.paths();
        assert!(!paths.iter().any(|path| path.contains("/.")), "a temporary file is left: {paths:?}");
        let mut kept = paths.iter().filter(|path| path.contains("-usr-bin-")).map(|path| self.content(path).unwrap());
        assert!(kept.clone().count() == 2 && kept.all(|content| content == OLD), "the old programs are not kept");
    }
}

/// Says which case has failed.
struct Case(u64, usize);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed with seed {} at change {}", self.0, self.1);
        }
    }
}

fn lose_power_at_every_change(new_kubelet_starts: bool, undo: Undo, outcome: StepState) {
    let mut clean = Trial::new(new_kubelet_starts, &undo);
    assert_eq!(clean.proceed(), Some(outcome));
    for change in 1..=clean.host.disk.changes() {
        for seed in 0..8 {
            let (_case, mut random) = (Case(seed, change), fastrand::Rng::with_seed(seed << 32 | change as u64));
            let mut trial = Trial::new(new_kubelet_starts, &undo);
            trial.proceed_until(change);
            // Half of the time only the process dies there, and leaves unsynced changes to the next, which loses them.
            if seed % 2 == 1 {
                trial.proceed_until(random.usize(1..20));
            }
            trial.lose_power(&mut random);
            trial.assert_ends(outcome, &mut random);
        }
    }
}

fn restoring() -> Undo {
    Undo::RestoreFiles(vec![CONFIG.to_owned(), ADDED.to_owned()])
}

#[test]
fn a_good_step_commits_wherever_the_power_goes() {
    lose_power_at_every_change(true, restoring(), StepState::Committed);
}

#[test]
fn a_failing_step_is_wholly_reverted_wherever_the_power_goes() {
    lose_power_at_every_change(false, restoring(), StepState::Reverted);
}

#[test]
fn a_step_past_its_point_of_no_return_is_never_reverted_wherever_the_power_goes() {
    lose_power_at_every_change(false, Undo::Impossible, StepState::Stalled);
}
