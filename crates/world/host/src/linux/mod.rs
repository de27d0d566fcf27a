//! A real Linux node, with systemd or OpenRC.

mod apt;
mod disk;
mod excerpt;
mod hidden;
mod http;
mod immutable;
mod listener;
mod logrus;
mod obstruction;
mod openrc;
mod os;
mod ostree_status;
mod packaging;
mod program;
mod rpm;
mod runtime;
mod systemd;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use disk::LinuxDisk;
use immutable::NativeSnapshots;
use openrc::OpenRc;
pub use os::NativeOs;
pub use packaging::NativePackages;
use program::Program;
use runtime::Runtime;

use refit_model::step::Crictl;

use crate::{Contained, Error, Os, Packages, Snapshots, System, UnitCommand, UnitStatus};

const ASK_TIMEOUT: Duration = Duration::from_secs(4 * 60);
const LOG: &str = "step.log";

pub struct LinuxSystem {
    state_dir: PathBuf,
    started: Instant,
    packages: NativePackages,
    snapshots: NativeSnapshots,
    os: NativeOs,
    /// In place of systemd.
    openrc: Option<OpenRc>,
}

impl LinuxSystem {
    pub fn new(state_dir: PathBuf) -> Self {
        Self {
            packages: NativePackages::new(state_dir.join(LOG)),
            snapshots: NativeSnapshots::new(state_dir.join(LOG)),
            os: NativeOs::default(),
            openrc: OpenRc::if_booted(),
            state_dir,
            started: Instant::now(),
        }
    }

    /// A step that goes on after a boot may need both. OpenRC sees to that by itself.
    pub fn await_network_and_runtime(&self) {
        if self.openrc.is_none() {
            systemd::await_network_and_runtime();
        }
    }
}

impl System for LinuxSystem {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn pause(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn run(&self, argv: &[String], timeout: Duration) -> Result<(), Error> {
        let (program, args) = argv.split_first().ok_or(Error::NoProgram)?;
        Program::new(program).args(args).timeout(timeout).log_to(&self.state_dir.join(LOG))
    }

    fn ask(&self, program: &Path, args: &[String], hidden: &[String], input: &str) -> Result<String, Error> {
        let whose = if program.starts_with(&self.state_dir) { "new" } else { "installed" };
        let name = format!("the {whose} release's `{}`", args.join(" "));
        let (program, _mount_points) = hidden::hide(hidden, program)?;
        program.called(name).args(args).timeout(ASK_TIMEOUT).answer_to(input)
    }

    fn answers(&self, port: u16, path: &str, text: &str) -> Result<(), String> {
        http::answers(port, path, text)
    }

    fn packages(&self) -> &impl Packages {
        &self.packages
    }

    fn snapshots(&self) -> &impl Snapshots {
        &self.snapshots
    }

    fn os(&self) -> &impl Os {
        &self.os
    }

    fn boot_id(&self) -> Result<String, Error> {
        immutable::boot_id()
    }

    fn reboot(&self) -> Result<(), Error> {
        match &self.openrc {
            Some(_) => Program::new("reboot").output().map(drop),
            None => systemd::unless_shutting_down(systemd::reboot()),
        }
    }

    fn command_unit(&self, unit: &str, command: UnitCommand, timeout: Duration) -> Result<(), Error> {
        systemd::command(unit, command, timeout)
    }

    fn restart_unit(&self, unit: &str) -> Result<(), Error> {
        match &self.openrc {
            Some(openrc) => openrc.restart(unit),
            None => systemd::restart(unit),
        }
    }

    fn stop_unit(&self, unit: &str) -> Result<(), Error> {
        self.openrc.as_ref().map_or_else(|| systemd::stop_for_good(unit), |openrc| openrc.stop_for_good(unit))
    }

    fn release_unit(&self, unit: &str) -> Result<(), Error> {
        if self.openrc.is_some() { openrc::set_runnable(unit, true) } else { systemd::release(unit) }
    }

    fn run_unit_once(&self, unit: &str, program: &Path, args: &[String], timeout: Duration) -> Result<(), Error> {
        match &self.openrc {
            Some(openrc) => openrc.run_once(unit, program, args, timeout),
            None => systemd::run_once(unit, program, args, timeout),
        }
    }

    fn end_program(&self, name: &str, port: u16) -> Result<(), Error> {
        listener::end(name, port)
    }

    fn run_in_image(&self, image: &str, run: &Contained<'_>, timeout: Duration) -> Result<(), Error> {
        Runtime::find(None)?.container(image, run)?.timeout(timeout).log_to(&self.state_dir.join(LOG))
    }

    fn unit_status(&self, unit: &str) -> Result<UnitStatus, Error> {
        match &self.openrc {
            Some(openrc) => Ok(openrc.status(unit)),
            None => systemd::status(unit),
        }
    }

    fn unit_error(&self, unit: &str, period: Duration) -> Option<String> {
        match &self.openrc {
            Some(openrc) => openrc.last_error(unit),
            None => systemd::last_error(unit, period),
        }
    }

    fn import_images(&self, archive: &Path) -> Result<(), Error> {
        Runtime::find(None)?.import(archive)
    }

    fn has_image(&self, image: &str, through: Option<&Crictl>) -> Result<bool, Error> {
        Runtime::find(through)?.has(image)
    }

    fn pull_image(&self, image: &str, through: Option<&Crictl>) -> Result<(), Error> {
        Runtime::find(through)?.pull(image)
    }

    fn try_pulling(&self, image: &str, through: Option<&Crictl>) -> Result<(), Error> {
        Runtime::find(through)?.try_pulling(image)
    }

    fn install_service(&self) -> Result<(), Error> {
        let binary = self.state_dir.join("bin/refit");
        match &self.openrc {
            Some(openrc) => openrc.install_service(&binary),
            None => systemd::install_service(&binary),
        }
    }

    fn wake_service(&self) -> Result<(), Error> {
        self.openrc.as_ref().map_or_else(systemd::wake_service, OpenRc::wake_service)
    }
}
