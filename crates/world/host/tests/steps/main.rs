//! Steps on real files in a temporary folder, with real programs. Units, images and time are played.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod apt;
mod configs;
mod edits;
mod files;
mod packaged;
mod proofs;
mod rehearsals;
mod rpm;
mod trials;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
    path::Path,
    process::{Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use refit_host::{
    Disk, Error, Host, Os, Packages, Runner, Snapshots, System, UnitCommand, UnitStatus,
    linux::{LinuxDisk, LinuxSystem, NativeOs, NativePackages},
};
use refit_model::{
    Digest,
    journal::{Entry, StepState},
    request::{Order, Reply, Request},
    step::{Crictl, Images, NewProgram, Op, Step, Undo},
};
use tempfile::TempDir;

/// A process that one test forks holds the other tests' open files, and so their locks, until it has started.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Its one unit stays up unless the file `kubelet` says `broken`.
struct Played {
    real: LinuxSystem,
    packages: NativePackages,
    os: NativeOs,
    boots: Cell<u32>,
    kubelet: String,
    now: Cell<Duration>,
    unit: RefCell<UnitStatus>,
    calls: RefCell<Vec<String>>,
}

impl Played {
    fn note(&self, call: String) -> Result<(), Error> {
        self.calls.borrow_mut().push(call);
        Ok(())
    }
}

impl System for Played {
    fn now(&self) -> Duration {
        self.now.get()
    }

    fn pause(&self, duration: Duration) {
        self.now.set(self.now() + duration);
    }

    fn run(&self, argv: &[String], timeout: Duration) -> Result<(), Error> {
        self.real.run(argv, timeout)
    }

    fn ask(&self, program: &Path, args: &[String], hidden: &[String], input: &str) -> Result<String, Error> {
        self.real.ask(program, args, hidden, input)
    }

    fn answers(&self, port: u16, path: &str, text: &str) -> Result<(), String> {
        self.real.answers(port, path, text)
    }

    fn packages(&self) -> &impl Packages {
        &self.packages
    }

    fn snapshots(&self) -> &impl Snapshots {
        self.real.snapshots()
    }

    fn os(&self) -> &impl Os {
        &self.os
    }

    fn boot_id(&self) -> Result<String, Error> {
        Ok(format!("boot-{}", self.boots.get()))
    }

    fn reboot(&self) -> Result<(), Error> {
        self.note("reboot".to_owned())
    }

    fn command_unit(&self, unit: &str, command: UnitCommand, _: Duration) -> Result<(), Error> {
        let running = fs::read_to_string(&self.kubelet).unwrap() != "broken";
        self.unit.replace(UnitStatus { running, invocation: self.calls.borrow().len().to_string() });
        self.note(format!("{command:?} {unit}"))?;
        if running || command != UnitCommand::Reload {
            Ok(())
        } else {
            Err(Error::Runtime("its job failed".to_owned()))
        }
    }

    fn restart_unit(&self, _: &str) -> Result<(), Error> {
        let content = fs::read_to_string(&self.kubelet).unwrap();
        self.unit
            .replace(UnitStatus { running: content != "broken", invocation: self.calls.borrow().len().to_string() });
        self.note(format!("restart {content}"))
    }

    fn stop_unit(&self, _: &str) -> Result<(), Error> {
        unreachable!("that takes a real node")
    }

    fn release_unit(&self, _: &str) -> Result<(), Error> {
        unreachable!("that takes a real node")
    }

    fn run_unit_once(&self, _: &str, _: &Path, _: &[String], _: Duration) -> Result<(), Error> {
        unreachable!("that takes a real node")
    }

    fn end_program(&self, _: &str, _: u16) -> Result<(), Error> {
        unreachable!("that takes a real node")
    }

    fn run_in_image(&self, _: &str, _: &refit_host::Contained<'_>, _: Duration) -> Result<(), Error> {
        unreachable!("that takes a real node")
    }

    fn unit_status(&self, _: &str) -> Result<UnitStatus, Error> {
        Ok(self.unit.borrow().clone())
    }

    fn unit_error(&self, _: &str, _: Duration) -> Option<String> {
        Some("unknown flag".to_owned())
    }

    fn import_images(&self, archive: &Path) -> Result<(), Error> {
        self.note(format!("import {}", fs::read_to_string(archive).unwrap()))
    }

    fn has_image(&self, image: &str, _: Option<&Crictl>) -> Result<bool, Error> {
        Ok(self.calls.borrow().contains(&format!("import {image}")))
    }

    fn pull_image(&self, image: &str, _: Option<&Crictl>) -> Result<(), Error> {
        self.note(format!("pull {image}"))
    }

    fn try_pulling(&self, image: &str, _: Option<&Crictl>) -> Result<(), Error> {
        self.note(format!("try {image}"))
    }

    fn install_service(&self) -> Result<(), Error> {
        self.note("install".to_owned())
    }

    fn wake_service(&self) -> Result<(), Error> {
        self.note("wake".to_owned())
    }
}

struct Node {
    host: Host<LinuxDisk, Played>,
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Node {
    fn new() -> Self {
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = tempfile::tempdir().unwrap();
        let (state_dir, kubelet) = (folder.path().join("state"), folder.path().join("kubelet"));
        fs::write(&kubelet, "old").unwrap();
        let system = Played {
            real: LinuxSystem::new(state_dir.clone()),
            packages: NativePackages::under(
                folder.path().join("root"),
                state_dir.join("step.log"),
                packaged::private_root(folder.path()),
            ),
            os: NativeOs::under(folder.path().join("root"), folder.path().join("root/tools").display().to_string()),
            boots: Cell::default(),
            kubelet: kubelet.display().to_string(),
            now: Cell::default(),
            unit: RefCell::default(),
            calls: RefCell::default(),
        };
        Self { host: Host { disk: LinuxDisk, system, state_dir }, folder, _turn }
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn blob(&self, content: &str) -> Digest {
        let digest = Digest::of(content.as_bytes());
        self.host.receive(digest, content.as_bytes()).unwrap();
        digest
    }

    fn replace(&self, name: &str, content: &str) -> Op {
        Op::ReplaceFile { path: self.path(name), content: self.blob(content) }
    }

    fn script(&self, script: &str, undo: Undo, retry_within_seconds: u64) -> Op {
        let script = format!("cd {}; {script}", self.path(""));
        Op::Run {
            argv: vec!["sh".into(), "-c".into(), script],
            files: BTreeMap::new(),
            undo,
            writes: Vec::new(),
            retry_within_seconds,
        }
    }

    fn stage(&self, ops: Vec<Op>) -> Reply {
        self.host.serve(Request::Stage { steps: vec![Step { id: "a/step".into(), ops }] })
    }

    fn start(&self, order: &Order) -> Reply {
        self.host.serve(Request::Start(order.clone()))
    }

    fn run(&self, order: &Order) -> Entry {
        assert!(matches!(self.start(order), Reply::Started { .. }));
        self.host.resume().unwrap();
        self.host.journal().unwrap().steps[&order.step.id].clone()
    }

    fn calls(&self) -> Vec<String> {
        self.host.system.calls.borrow().clone()
    }
}

fn order(ops: Vec<Op>) -> Order {
    Order { step: Step { id: "a/step".into(), ops }, epoch: 1, attempt: 1, timeout_seconds: 600 }
}

fn restart() -> Op {
    Op::RestartUnit { unit: "kubelet".into(), within_seconds: 120 }
}

fn error_of(reply: Reply) -> String {
    let Reply::Failed { error } = reply else { panic!("{reply:?}") };
    error
}

#[test]
fn a_replaced_file_keeps_its_owner_mode_and_xattrs_and_the_old_one_is_kept() {
    let node = Node::new();
    let path = node.path("kubelet");
    if rustix::process::geteuid().is_root() {
        chown(&path, Some(12), Some(34)).unwrap();
    }
    match rustix::fs::setxattr(&path, "user.label", b"bin_t", rustix::fs::XattrFlags::empty()) {
        Err(rustix::io::Errno::NOTSUP) => eprintln!("the temporary folder has no xattrs, so they go untested"),
        set => set.unwrap(),
    }
    fs::set_permissions(&path, Permissions::from_mode(0o4751)).unwrap();
    let describe = || {
        let (metadata, mut label) = (fs::metadata(&path).unwrap(), [0; 5]);
        rustix::fs::getxattr(&path, "user.label", &mut label).ok();
        (metadata.uid(), metadata.gid(), metadata.mode(), label)
    };
    let before = describe();

    let entry = node.run(&order(vec![node.replace("kubelet", "new"), restart()]));

    assert_eq!((entry.state, node.read("kubelet").as_str()), (StepState::Committed, "new"));
    assert_eq!(describe(), before);
    assert_eq!(
        (entry.timings.len(), entry.timings[1].op.as_str(), entry.timings[1].millis),
        (2, "restart kubelet", 3000)
    );
    let kept = format!("state/kept/{}", node.names_in("state/kept")[0]);
    assert_eq!(node.read(&format!("{kept}/{}", node.names_in(&kept)[0])), "old");
    assert_eq!(node.names_in(""), ["kubelet", "state"]);
    assert_eq!(fs::metadata(node.path("state")).unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_running_program_can_be_replaced() {
    let node = Node::new();
    fs::copy("/bin/cat", node.path("cat")).unwrap();
    let mut running = Command::new(node.path("cat")).stdin(Stdio::piped()).spawn().unwrap();
    let entry = node.run(&order(vec![node.replace("cat", "new")]));
    assert!(running.wait().unwrap().success());
    assert_eq!((entry.state, node.read("cat").as_str()), (StepState::Committed, "new"));
}

#[test]
fn a_unit_that_will_not_start_is_restarted_with_all_its_old_files_and_an_added_one_stays() {
    let node = Node::new();
    fs::write(node.path("config"), "old").unwrap();
    let undo = Undo::RestoreFiles(vec![node.path("config"), node.path("added")]);
    let ops = vec![node.script("echo new | tee config added", undo, 0), node.replace("kubelet", "broken"), restart()];

    let entry = node.run(&order(ops));

    assert_eq!(entry.state, StepState::Reverted);
    assert_eq!(entry.error.unwrap(), "restart kubelet: kubelet did not stay up after its restart: unknown flag");
    assert_eq!(node.calls(), ["wake", "restart broken", "restart old"]);
    assert_eq!(node.read("config"), "old");
    assert_eq!(node.names_in(""), ["added", "config", "kubelet", "state"]);
}

#[test]
fn an_undo_that_fails_too_stalls_the_step() {
    let node = Node::new();
    fs::write(node.path("kubelet"), "broken").unwrap();
    let entry = node.run(&order(vec![restart()]));
    assert_eq!(entry.state, StepState::Stalled);
    assert!(entry.error.unwrap().contains("the undo failed too"));
}

#[test]
fn a_reverted_step_runs_again_only_for_a_higher_attempt_and_keeps_what_was_mended() {
    let node = Node::new();
    let first = order(vec![node.replace("kubelet", "broken"), restart()]);
    node.run(&first);
    assert_eq!(node.run(&first).runs, 1);
    fs::write(node.path("kubelet"), "mended").unwrap();
    assert_eq!(node.run(&Order { attempt: 2, ..first }).runs, 2);
    assert_eq!(node.read("kubelet"), "mended");
}

#[test]
fn a_failure_past_the_point_of_no_return_stalls_and_a_higher_attempt_goes_on_from_there() {
    let node = Node::new();
    let first = order(vec![
        node.script("echo ran >> count", Undo::RestoreFiles(vec![]), 0),
        node.replace("kubelet", "new"),
        node.script("grep -q 'forwardOnly\":true' state/journal.json && cat fix", Undo::Impossible, 0),
    ]);
    let entry = node.run(&first);
    assert_eq!((entry.state, entry.applied, node.read("kubelet").as_str()), (StepState::Stalled, 2, "new"));
    assert!(entry.error.unwrap().contains("sh failed (exit status: 1): cat: fix:"));
    assert_eq!(fs::metadata(node.path("state/step.log")).unwrap().mode() & 0o777, 0o600);

    fs::write(node.path("fix"), "").unwrap();
    let entry = node.run(&Order { attempt: 2, ..first });
    assert_eq!((entry.state, entry.timings.len(), node.read("count").as_str()), (StepState::Committed, 3, "ran\n"));
}

#[test]
fn a_committed_step_never_runs_again() {
    let node = Node::new();
    let first = order(vec![node.script("echo ran >> count", Undo::Impossible, 0)]);
    node.run(&first);
    assert_eq!(node.run(&Order { attempt: 2, epoch: 2, ..first }).runs, 1);
    assert_eq!(node.read("count"), "ran\n");
}

#[test]
fn a_failing_program_is_tried_again_only_within_its_window() {
    let node = Node::new();
    let entry = node.run(&order(vec![node.script("echo >> tries; false", Undo::Impossible, 5)]));
    assert_eq!((entry.state, node.read("tries").len()), (StepState::Stalled, 4));
}

#[test]
fn the_timeout_kills_a_program_and_all_that_it_started() {
    let node = Node::new();
    let hang = node.script("mkfifo never; flock held cat never & wait", Undo::RestoreFiles(vec![]), 0);
    let entry = node.run(&Order { timeout_seconds: 1, ..order(vec![hang]) });
    assert!(entry.error.unwrap().contains("killed at its deadline"));
    // Returns once the grandchildren that held this lock are gone.
    LinuxDisk.lock(Path::new(&node.path("held"))).unwrap();
}

#[test]
fn a_lower_epoch_is_fenced_even_by_an_order_that_was_refused_as_busy() {
    let node = Node::new();
    let first = order(vec![restart()]);
    node.start(&first);
    let other = Order { epoch: 2, step: Step { id: "other".into(), ops: vec![] }, ..first.clone() };
    assert!(error_of(node.start(&other)).contains("a/step is still running"));
    assert_eq!(node.start(&first), Reply::Fenced { epoch: 2 });
}

#[test]
fn a_repeated_order_wakes_the_service_only_if_no_runner_is_alive() {
    let node = Node::new();
    let order = order(vec![restart()]);
    node.start(&order);
    node.start(&order);
    let _alive = Runner::new(&node.host).unwrap();
    node.start(&order);
    assert_eq!(node.calls(), ["wake", "wake"]);
}

#[test]
fn a_blob_that_arrives_damaged_or_is_damaged_later_is_missing() {
    let node = Node::new();
    let (cut, rotten, good) = (Digest::of(b"whole"), node.blob("rotten"), node.blob("good"));
    assert!(matches!(node.host.receive(cut, &b"who"[..]), Err(Error::WrongDigest { .. })));
    assert_eq!(node.names_in("state/blobs").len(), 2);
    fs::write(node.path(&format!("state/blobs/{rotten}")), "rot").unwrap();
    let reply = node.host.serve(Request::Missing { blobs: vec![cut, rotten, good] });
    assert_eq!(reply, Reply::Missing { blobs: vec![cut, rotten] });

    let replace = Op::ReplaceFile { path: node.path("kubelet"), content: rotten };

    assert_eq!(node.run(&order(vec![replace])).state, StepState::Reverted);
    assert_eq!((node.read("kubelet").as_str(), node.names_in("").len()), ("old", 2));
}

#[test]
fn staging_imports_first_and_pulls_only_what_is_absent() {
    let node = Node::new();
    let program = NewProgram::Blob(node.blob("#!/bin/sh\necho warning >&2\ncat \"$1\""));
    let images = Images::ListedBy { program, args: vec!["/dev/stdin".into()], input: "etcd\n\npause\n".into() };
    let import = Op::ImportImage { name: "etcd.tar".into(), archive: node.blob("etcd") };
    assert_eq!(node.stage(vec![Op::PullImages { images, through: None }, import.clone(), import]), Reply::Done);
    assert_eq!(node.calls(), ["import etcd", "pull pause", "install"]);
}

#[test]
fn staging_refuses_to_replace_what_is_no_regular_file() {
    let node = Node::new();
    symlink("kubelet", node.path("link")).unwrap();
    assert!(error_of(node.stage(vec![node.replace("link", "new")])).ends_with("link: it is not a regular file"));
    assert!(error_of(node.stage(vec![node.replace("gone", "new")])).ends_with("gone: it does not exist"));
    assert_eq!(node.stage(vec![node.replace("kubelet", "new"), node.replace("kubelet", "newer")]), Reply::Done);
    assert_eq!(node.names_in(""), ["kubelet", "link", "state"]);
}

#[test]
fn tidying_spares_a_step_until_it_has_finished_and_keeps_the_epoch() {
    let node = Node::new();
    let order = order(vec![node.replace("kubelet", "new")]);
    let tidy = Request::Tidy { blobs: order.step.blobs().collect(), steps: vec![order.step.id.clone()] };
    node.start(&order);
    assert_eq!(node.host.serve(tidy.clone()), Reply::Done);
    assert_eq!(node.run(&order).state, StepState::Committed);
    assert_eq!(node.host.serve(tidy), Reply::Done);
    assert_eq!((node.names_in("state/blobs").len(), node.names_in("state/kept").len()), (0, 0));
    let journal = node.host.journal().unwrap();
    assert_eq!((journal.epoch, journal.steps.len()), (1, 0));
}
