//! The same for a configuration, where every loss of power is also a boot, and takes a staged deployment along.

use refit_host::{Advance, Keys, Kind, Runner};
use refit_model::machine::{Audit, Configuration, Enablement, Managed, Owner, Refresh};

use super::*;

const UNITS: &str = "/etc/systemd/system";
const STATE: &str = "/var/lib/refit";
const CONTENTS: [&[u8]; 3] = [OLD, NEW, b"$6$hash"];

/// All that a configuration can change.
#[derive(Debug, PartialEq)]
struct Picture {
    paths: BTreeMap<String, String>,
    keys: Keys,
    password_hash: String,
    booted: BootEntry,
}

fn file(content: &[u8]) -> Managed {
    Managed::File { content: Digest::of(content), mode: 0o640, user: Owner::Name("core".into()), group: Owner::Id(7) }
}

fn first() -> Configuration {
    let paths = [
        (CONFIG.to_owned(), file(NEW)),
        ("/opt/first/deep/file".to_owned(), file(OLD)),
        (format!("{UNITS}/first.service"), file(OLD)),
        (format!("{UNITS}/own.service"), Managed::Masked),
    ];
    Configuration {
        name: "first".to_owned(),
        paths: paths.into(),
        units: [("first.service".into(), Enablement::Enabled), ("crio.service".into(), Enablement::Disabled)].into(),
        ssh_keys: Some(Digest::of(OLD)),
        password_hash: Some(Digest::of(CONTENTS[2])),
        kernel_arguments: vec!["quiet".to_owned(), "first=1".to_owned()],
        os_image: None,
    }
}

/// Some items leave, some come and some change. `kubelet` is what the kubelet's program becomes.
fn second(kubelet: &[u8]) -> Configuration {
    let paths = [
        (PROGRAMS[1].to_owned(), file(kubelet)),
        ("/opt/second/file".to_owned(), file(NEW)),
        ("/etc/link".to_owned(), file(NEW)),
        (format!("{UNITS}/second.service"), file(NEW)),
    ];
    Configuration {
        name: "second".to_owned(),
        paths: paths.into(),
        units: [("second.service".into(), Enablement::Preset)].into(),
        ssh_keys: Some(Digest::of(NEW)),
        password_hash: None,
        kernel_arguments: vec!["second".to_owned()],
        os_image: Some("new-image".to_owned()),
    }
}

fn reboot() -> Op {
    Op::Reboot { unit: "kubelet".into(), within_seconds: 120 }
}

impl Trial {
    /// Only the old kubelet starts.
    fn unconfigured() -> Self {
        let trial = Self::new(false, &Undo::Impossible);
        let disk = &trial.host.disk;
        disk.install(&format!("{UNITS}/own.service"), OLD, attributes());
        disk.symlink(Path::new("elsewhere"), Path::new("/etc/link")).unwrap();
        trial.os().set_enablement("crio.service", Enablement::Enabled).unwrap();
        let wants = format!("{UNITS}/multi-user.target.wants");
        ["/etc", UNITS, &wants].iter().for_each(|folder| disk.sync(Path::new(folder)).unwrap());
        CONTENTS.into_iter().for_each(|content| trial.host.receive(Digest::of(content), content).unwrap());
        trial
    }

    fn configured() -> Self {
        let mut trial = Self::unconfigured();
        trial.commit(first());
        trial
    }

    fn os(&self) -> &MemoryOs {
        &self.host.system.os
    }

    fn audit(&self) -> Audit {
        let Reply::Audited(audit) = self.host.serve(Request::Audit) else { panic!("the audit has failed") };
        audit
    }

    fn plan(&mut self, to: Configuration, then: Op) {
        let from = Some(self.audit().configuration.fingerprint());
        self.order.step =
            Step { id: format!("to-{}", to.name), ops: vec![Op::Configure { to, from, repairs: false }, then] };
        self.assert_stages();
    }

    fn assert_stages(&self) {
        assert_eq!(self.host.serve(Request::Stage { steps: vec![self.order.step.clone()] }), Reply::Done);
    }

    /// And tidies, which must cost no original.
    fn commit(&mut self, to: Configuration) {
        self.plan(to, reboot());
        assert_eq!(
            self.run(&mut fastrand::Rng::with_seed(0)).map(|it| (it.state, it.error)),
            Some((StepState::Committed, None))
        );
        let tidy = Request::Tidy { blobs: Vec::new(), steps: vec![self.order.step.id.clone()] };
        assert_eq!(self.host.serve(tidy), Reply::Done);
        self.host.system.reboots.set(0);
    }

    fn power_cycle(&self, random: &mut fastrand::Rng) {
        self.host.disk.lose_power(random);
        self.os().boot();
        self.host.system.is_going_down.set(false);
    }

    /// Returns `None` as soon as the disk fails.
    fn run(&self, random: &mut fastrand::Rng) -> Option<Entry> {
        let Reply::Started { .. } = self.host.serve(Request::Start(self.order.clone())) else { return None };
        let mut runner = Runner::new(&self.host).ok()?;
        while runner.advance(&self.host).ok()? == Advance::Moved {
            if self.host.system.is_going_down.get() {
                assert!(self.host.system.reboots.get() < 10, "it reboots for ever");
                drop(runner);
                if !self.host.system.shutdowns_fail.get() {
                    self.os().shut_down();
                }
                self.power_cycle(random);
                runner = Runner::new(&self.host).ok()?;
            }
        }
        self.host.journal().ok()?.steps.remove(&self.order.step.id)
    }

    /// Of refit's own files, only the record and the originals.
    fn picture(&self) -> Picture {
        let disk = &self.host.disk;
        let describe = |path: &Path| match disk.kind(path).unwrap() {
            Some(Kind::File { .. }) => format!("{} {:?}", disk.digest(path).unwrap(), disk.attributes(path).unwrap()),
            kind => format!("{kind:?} {:?}", disk.link_target(path).unwrap()),
        };
        let paths = disk.paths().into_iter().filter(|path| !path.starts_with(STATE) || path.contains("/machine"));
        Picture {
            paths: paths.map(|path| (path.clone(), describe(Path::new(&path)))).collect(),
            keys: self.os().keys(&self.os().user("core").unwrap().unwrap()).unwrap(),
            password_hash: self.os().password_hash("core").unwrap(),
            booted: self.os().booted(),
        }
    }
}

/// Returns the run in which the power stays on.
fn lose_power_at_every_change(new_trial: impl Fn() -> Trial, outcome: StepState, reboots: u32) -> Trial {
    let clean = new_trial();
    let (staging, before) = (clean.host.disk.changes(), clean.picture());
    let entry = clean.run(&mut fastrand::Rng::with_seed(0)).unwrap();
    assert_eq!((entry.state, clean.host.system.reboots.get()), (outcome, reboots), "{:?}", entry.error);
    let (changes, after) = (clean.host.disk.changes(), clean.picture());
    if outcome == StepState::Reverted {
        assert_eq!(after, before);
    }
    for change in staging + 1..=changes {
        for seed in 0..3 {
            let (_case, random) = (Case(seed, change), &mut fastrand::Rng::with_seed(seed << 32 | change as u64));
            let trial = new_trial();
            // Now and then only the process dies, and leaves unsynced changes to the next, which loses them.
            for at in [Some(change), (seed == 0).then(|| change + random.usize(1..60))].into_iter().flatten() {
                trial.host.disk.fail_at(Some(at));
                trial.run(random);
                trial.host.disk.fail_at(None);
            }
            trial.power_cycle(random);
            if trial.host.journal().unwrap().active().is_some() {
                trial.assert_stages();
            }
            let entry = trial.run(random).unwrap();
            assert_eq!(entry.state, outcome, "{:?}", entry.error);
            assert!(trial.host.system.reboots.get() <= reboots + 1);
            trial.power_cycle(random);
            assert_eq!(trial.picture(), after);
        }
    }
    clean
}

fn planned(mut trial: Trial, to: Configuration, then: Op) -> Trial {
    trial.plan(to, then);
    trial
}

#[test]
fn a_good_configuration_commits_and_its_originals_come_back_wherever_the_power_goes() {
    let mut trial =
        lose_power_at_every_change(|| planned(Trial::configured(), second(OLD), reboot()), StepState::Committed, 1);
    assert_eq!(trial.audit(), Audit { configuration: second(OLD), ..Audit::default() });
    assert_eq!(
        trial.os().booted(),
        BootEntry { arguments: vec!["quiet".into(), "second".into()], image: "new-image".into() }
    );

    trial.commit(Configuration::default());
    let mut picture = trial.picture();
    picture.paths.retain(|path, _| !path.starts_with(STATE));
    assert_eq!(picture, Trial::unconfigured().picture());
    assert!(!trial.host.disk.paths().iter().any(|path| path.contains("/originals/")));
}

#[test]
fn a_configuration_that_breaks_the_kubelet_is_undone_wherever_the_power_goes() {
    lose_power_at_every_change(|| planned(Trial::configured(), second(NEW), reboot()), StepState::Reverted, 3);
}

#[test]
fn so_is_a_first_one_that_needs_no_reboot() {
    let to = || Configuration { kernel_arguments: Vec::new(), os_image: None, ..second(NEW) };
    let restart = || Op::Refresh { what: Refresh::Restart("kubelet.service".into()) };
    lose_power_at_every_change(|| planned(Trial::unconfigured(), to(), restart()), StepState::Reverted, 0);
}

#[test]
fn arguments_that_never_boot_are_tried_twice_and_then_undone() {
    let trial = planned(Trial::unconfigured(), first(), reboot());
    let before = trial.picture();
    trial.host.system.shutdowns_fail.set(true);
    let entry = trial.run(&mut fastrand::Rng::with_seed(0)).unwrap();
    assert!(entry.error.unwrap().contains("missing expected kernel arguments: [quiet first=1]"));
    assert_eq!((entry.state, trial.host.system.reboots.get(), trial.picture()), (StepState::Reverted, 3, before));
}

#[test]
fn an_audit_during_the_step_tells_of_the_configuration_before_it() {
    let trial = planned(Trial::configured(), second(OLD), reboot());
    trial.host.serve(Request::Start(trial.order.clone()));
    let mut runner = Runner::new(&trial.host).unwrap();
    while !trial.host.system.is_going_down.get() {
        assert_eq!(runner.advance(&trial.host).unwrap(), Advance::Moved);
        assert_eq!(trial.audit(), Audit { configuration: first(), ..Audit::default() });
    }
}

#[test]
fn a_host_that_always_asks_for_a_reboot_gets_one_and_none_when_the_step_is_undone() {
    for (is_required, kubelet, outcome, reboots) in [
        (false, OLD, StepState::Committed, 0),
        (true, OLD, StepState::Committed, 1),
        (true, NEW, StepState::Reverted, 1),
    ] {
        let mut trial = Trial::unconfigured();
        if is_required {
            trial.host.disk.install(refit_model::step::REBOOT_REQUIRED, b"", attributes());
        }
        trial.order.step.ops = vec![
            Op::ReplaceFile { path: PROGRAMS[1].into(), content: Digest::of(kubelet) },
            Op::RebootIfRequired { unit: "kubelet".into(), within_seconds: 120 },
        ];
        let entry = trial.run(&mut fastrand::Rng::with_seed(0)).unwrap();
        assert_eq!((entry.state, trial.host.system.reboots.get()), (outcome, reboots));
    }
}
