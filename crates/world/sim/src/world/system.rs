//! A simulated machine, as refit's host part sees it.

use std::{
    cell::{Cell, RefCell},
    path::Path,
    time::Duration,
};

use refit_host::{Contained, Error, Os, Packages, Repository, Snapshots, System, UnitCommand, UnitStatus, Wanted};
use refit_model::{Version, step::Crictl};

use super::{World, kubelet};
use crate::MemoryOs;

const INSTALL: Duration = Duration::from_secs(5);
pub(super) const SHUTDOWN: Duration = Duration::from_secs(2);
pub(super) const OUTAGE: Duration = Duration::from_secs(30);

/// Lives for one call into the host part. Nothing blocks: time that would pass is added up, and passes afterwards.
pub struct SimulatedSystem<'a> {
    pub(super) world: RefCell<&'a mut World>,
    pub(super) host: &'a str,
    os: MemoryOs,
    spent: Cell<Duration>,
}

impl<'a> SimulatedSystem<'a> {
    pub fn new(world: &'a mut World, host: &'a str) -> Self {
        Self { os: world.os(host), world: RefCell::new(world), host, spent: Cell::default() }
    }

    pub fn spent(&self) -> Duration {
        self.spent.get()
    }
}

impl System for SimulatedSystem<'_> {
    fn now(&self) -> Duration {
        self.world.borrow().elapsed() + self.spent()
    }

    fn pause(&self, duration: Duration) {
        self.spent.set(self.spent() + duration);
    }

    /// Any program but kubeadm succeeds, in a second.
    fn run(&self, argv: &[String], timeout: Duration) -> Result<(), Error> {
        let (path, args) = argv.split_first().ok_or(Error::NoProgram)?;
        let program = path.rsplit('/').next().unwrap_or(path);
        let failed = |failure| Error::Program { program: program.to_owned(), failure };
        let ran = match program {
            "kubeadm" => self.world.borrow_mut().run_kubeadm(self.host, args),
            _ => Ok(Duration::from_secs(1)),
        };
        let takes = ran.map_err(|words| failed(format!("failed (exit status: 1): {words}")))?;
        self.pause(takes.min(timeout));
        if takes > timeout { Err(failed("was killed at its deadline".to_owned())) } else { Ok(()) }
    }

    /// Any program but kubectl, k3s and RKE2 prints nothing.
    fn ask(&self, program: &Path, args: &[String], _: &[String], _: &str) -> Result<String, Error> {
        if let Some(answer) = self.world.borrow().answer_for_service(self.host, args) {
            return answer.map_err(|failure| Error::Program { program: program.display().to_string(), failure });
        }
        if !program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("kubectl")) {
            return Ok(String::new());
        }
        let refused = || Error::Program { program: "kubectl".to_owned(), failure: "got no answer".to_owned() };
        self.world.borrow().readiness(self.host, args).ok_or_else(refused)
    }

    /// Whatever is up says what is expected of it.
    fn answers(&self, port: u16, path: &str, _: &str) -> Result<(), String> {
        if self.world.borrow().listens(self.host, port) {
            return Ok(());
        }
        Err(format!("GET {path} on port {port} failed: Connection refused"))
    }

    fn packages(&self) -> &impl Packages {
        self
    }

    fn snapshots(&self) -> &impl Snapshots {
        self
    }

    fn os(&self) -> &impl Os {
        &self.os
    }

    fn boot_id(&self) -> Result<String, Error> {
        Ok(self.os.boot_id())
    }

    fn reboot(&self) -> Result<(), Error> {
        self.world.borrow_mut().unless_rebooted(self.host, self.spent() + SHUTDOWN, |world, host| {
            world.os(host).shut_down();
            world.cut_power(host, OUTAGE);
        });
        Ok(())
    }

    fn command_unit(&self, unit: &str, command: UnitCommand, _: Duration) -> Result<(), Error> {
        let name = self.world.borrow().unit_name(self.host, unit);
        match command {
            UnitCommand::Restart => self.restart_unit(unit)?,
            // The kubelet's changes are counted, and a reload is none.
            UnitCommand::Reload if name == kubelet::UNIT => {}
            _ => self.world.borrow_mut().set_unit(self.host, name, command == UnitCommand::Reload),
        }
        Ok(())
    }

    fn restart_unit(&self, unit: &str) -> Result<(), Error> {
        let name = self.world.borrow().unit_name(self.host, unit);
        match name {
            kubelet::UNIT => self.world.borrow_mut().start_kubelet(self.host),
            other => self.world.borrow_mut().set_unit(self.host, other, true),
        }
        Ok(())
    }

    fn stop_unit(&self, _: &str) -> Result<(), Error> {
        Err(no_restore())
    }

    fn release_unit(&self, _: &str) -> Result<(), Error> {
        Err(no_restore())
    }

    fn run_unit_once(&self, _: &str, _: &Path, _: &[String], _: Duration) -> Result<(), Error> {
        Err(no_restore())
    }

    fn end_program(&self, _: &str, _: u16) -> Result<(), Error> {
        Err(no_restore())
    }

    fn run_in_image(&self, _: &str, _: &Contained<'_>, _: Duration) -> Result<(), Error> {
        Err(no_restore())
    }

    fn unit_status(&self, unit: &str) -> Result<UnitStatus, Error> {
        let world = self.world.borrow();
        Ok(world.unit(self.host, world.unit_name(self.host, unit)))
    }

    fn unit_error(&self, _: &str, _: Duration) -> Option<String> {
        Some("\"command failed\" err=\"failed to parse kubelet flag\"".to_owned())
    }

    fn import_images(&self, _: &Path) -> Result<(), Error> {
        Ok(())
    }

    fn has_image(&self, _: &str, _: Option<&Crictl>) -> Result<bool, Error> {
        Ok(true)
    }

    fn pull_image(&self, _: &str, _: Option<&Crictl>) -> Result<(), Error> {
        Ok(())
    }

    fn install_service(&self) -> Result<(), Error> {
        self.world.borrow_mut().install_service(self.host);
        Ok(())
    }

    fn wake_service(&self) -> Result<(), Error> {
        if self.world.borrow_mut().wake_service(self.host) {
            return Ok(());
        }
        Err(Error::Program { program: "systemctl".to_owned(), failure: "found no refit-step.service".to_owned() })
    }
}

fn no_restore() -> Error {
    Error::Runtime("the simulator has no data, and so restores none".to_owned())
}

/// One repository serves every version.
impl Packages for SimulatedSystem<'_> {
    fn owner(&self, path: &Path) -> Result<Option<String>, Error> {
        let packaged = self.world.borrow().packaged_programs(self.host);
        Ok(packaged.into_iter().find(|(_, program)| Path::new(program) == path).map(|(package, _)| package))
    }

    fn fetch(&self, _: Wanted, _: &Path) -> Result<(), Error> {
        Ok(())
    }

    fn repository(&self, _: Wanted, _: &Path) -> Result<Option<Repository>, Error> {
        Ok(None)
    }

    fn unpack(&self, _: &str, _: &Version, _: &Path, _: &Path) -> Result<(), Error> {
        Ok(())
    }

    fn install(&self, wanted: Wanted, _: &Path, kept: &Path, _: Duration) -> Result<(), Error> {
        self.world.borrow_mut().install_packages(self.host, wanted, kept);
        self.pause(INSTALL);
        Ok(())
    }

    fn revert(&self, kept: &Path) -> Result<(), Error> {
        self.world.borrow().revert_packages(self.host, kept);
        self.pause(INSTALL);
        Ok(())
    }
}
