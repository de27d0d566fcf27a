//! Everything on a node that is not a file: time, programs, packages, units and the container runtime.

use std::{path::Path, time::Duration};

use refit_model::step::Crictl;

use crate::{Error, Os, Packages, Snapshots, UnitCommand};

pub trait System {
    /// A clock that never jumps, from an arbitrary start.
    fn now(&self) -> Duration;

    fn pause(&self, duration: Duration);

    /// Runs a program to its end. At the timeout it is killed, with all that it started.
    fn run(&self, argv: &[String], timeout: Duration) -> Result<(), Error>;

    /// What a program prints on standard output when it is given `input`. Both its time and its output are bounded.
    /// What it writes in the `hidden` folders is lost.
    fn ask(&self, program: &Path, args: &[String], hidden: &[String], input: &str) -> Result<String, Error>;

    /// Whether `GET path` on a loopback port answers 200 with `text` in the body, and else what it does instead.
    fn answers(&self, port: u16, path: &str, text: &str) -> Result<(), String>;

    fn packages(&self) -> &impl Packages;

    fn snapshots(&self) -> &impl Snapshots;

    fn os(&self) -> &impl Os;

    /// Differs for each boot.
    fn boot_id(&self) -> Result<String, Error>;

    /// Begins a shutdown. One that is under way is no error.
    fn reboot(&self) -> Result<(), Error>;

    /// Waits for the outcome. To stop a unit that does not exist is no error.
    fn command_unit(&self, unit: &str, command: UnitCommand, timeout: Duration) -> Result<(), Error>;

    /// Reloads the unit files and asks for a restart, without waiting for the unit to be ready.
    fn restart_unit(&self, unit: &str) -> Result<(), Error>;

    /// Returns once it has stopped, and nothing can start it before [`System::release_unit`].
    fn stop_unit(&self, unit: &str) -> Result<(), Error>;

    fn release_unit(&self, unit: &str) -> Result<(), Error>;

    /// Refuses a unit that starts anything but `program`, since a wrapper might drop the `args`.
    fn run_unit_once(&self, unit: &str, program: &Path, args: &[String], timeout: Duration) -> Result<(), Error>;

    /// Returns once no program of that name listens on the port, and the one that did has ended.
    fn end_program(&self, name: &str, port: u16) -> Result<(), Error>;

    /// As [`System::run`], in a container of that image which sees the `shared` paths where the host has them.
    fn run_in_image(&self, image: &str, run: &Contained<'_>, timeout: Duration) -> Result<(), Error>;

    fn unit_status(&self, unit: &str) -> Result<UnitStatus, Error>;

    /// The last error that the unit has logged in the past `period`.
    fn unit_error(&self, unit: &str, period: Duration) -> Option<String>;

    fn import_images(&self, archive: &Path) -> Result<(), Error>;

    fn has_image(&self, image: &str, through: Option<&Crictl>) -> Result<bool, Error>;

    fn pull_image(&self, image: &str, through: Option<&Crictl>) -> Result<(), Error>;

    /// Whether [`System::pull_image`] would succeed. The image does not stay.
    fn try_pulling(&self, _image: &str, _: Option<&Crictl>) -> Result<(), Error> {
        Ok(())
    }

    /// Sets up the service that calls [`crate::Host::resume`] when it is woken, and at each boot.
    fn install_service(&self) -> Result<(), Error>;

    /// Starts that service unless it is running, without waiting for it.
    fn wake_service(&self) -> Result<(), Error>;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnitStatus {
    /// Active, with a main process.
    pub running: bool,
    /// Differs for each start of the unit. May be empty while it is stopped.
    pub invocation: String,
}

pub struct Contained<'a> {
    pub argv: &'a [String],
    /// `NAME=VALUE`.
    pub variable: &'a str,
    pub shared: [&'a Path; 2],
}
