//! OpenRC's services, their logs, and refit's own service.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    LinuxDisk, excerpt,
    program::{PATH, Program, tail},
};
use crate::{Error, UnitStatus, durable, error::During};

const SERVICE: &str = "refit-step";
const SCRIPTS: &str = "/etc/init.d";
const STATE: &str = "/run/openrc";

#[derive(Default)]
pub struct OpenRc {
    /// How long each service's log was at its restart. Its lines need not tell the time.
    log_lengths: RefCell<BTreeMap<String, u64>>,
}

impl OpenRc {
    pub fn if_booted() -> Option<Self> {
        let is_booted = Path::new(STATE).join("softlevel").exists() && !Path::new("/run/systemd/system").exists();
        is_booted.then(Self::default)
    }

    /// Waits for the old process to end, and not for the new one to be ready.
    pub fn restart(&self, service: &str) -> Result<(), Error> {
        self.stop(service)?;
        rc_service(service, "start")
    }

    fn stop(&self, service: &str) -> Result<(), Error> {
        if let Err(error) = rc_service(service, "stop") {
            if self.status(service).running {
                return Err(error);
            }
            // One whose supervisor has gone cannot be stopped, and still counts as started.
            rc_service(service, "zap")?;
        }
        let length = fs::metadata(log_of(service)).map_or(0, |log| log.len());
        self.log_lengths.borrow_mut().insert(service.to_owned(), length);
        Ok(())
    }

    /// A script that cannot be run starts at no boot, and keeps its place in the runlevels.
    pub fn stop_for_good(&self, service: &str) -> Result<(), Error> {
        set_runnable(service, true)?;
        self.stop(service)?;
        set_runnable(service, false)
    }

    pub fn run_once(&self, service: &str, program: &Path, args: &[String], timeout: Duration) -> Result<(), Error> {
        let shell = |then: &str| {
            let script = format!(r#"sourcex() {{ . "$1"; }}; . "$0"; {then}"#);
            Program::new("sh").args(["-c", &script]).args([Path::new(SCRIPTS).join(service)])
        };
        if fs::canonicalize(shell(r#"printf %s "$command""#).output()?).ok().as_deref() != Some(program) {
            return Err(Error::Wrapped { unit: service.to_owned(), program: program.to_owned() });
        }
        // As OpenRC does it, so its arguments may span lines, and send its output to its log.
        let run = shell(r#"eval exec '"$command"' $command_args '"$@"'"#).args(args).timeout(timeout);
        run.called(program.display().to_string()).all_output().map(drop).map_err(|error| match error {
            Error::Program { program, failure } if let Some(logged) = self.last_error(service) => {
                Error::Program { program, failure: format!("{failure}: {logged}") }
            }
            error => error,
        })
    }

    /// OpenRC itself calls a service started for as long as its supervisor lives.
    pub fn status(&self, service: &str) -> UnitStatus {
        let value = |name| fs::read_to_string(Path::new(STATE).join("options").join(service).join(name)).ok();
        let pid = value("child_pid").or_else(|| fs::read_to_string(value("pidfile")?.trim()).ok()).unwrap_or_default();
        let is_started = Path::new(STATE).join("started").join(service).exists();
        // A zombie has no program.
        let is_alive = fs::read_link(format!("/proc/{}/exe", pid.trim())).is_ok();
        UnitStatus { running: is_started && is_alive, invocation: pid.trim().to_owned() }
    }

    /// Since this process has restarted it.
    pub fn last_error(&self, service: &str) -> Option<String> {
        let (length, log) = (*self.log_lengths.borrow().get(service)?, File::open(log_of(service)).ok()?);
        let is_rotated = log.metadata().ok()?.len() < length;
        excerpt::last_error(&tail(&log, if is_rotated { 0 } else { length }).ok()?)
    }

    pub fn install_service(&self, binary: &Path) -> Result<(), Error> {
        let path = Path::new(SCRIPTS).join(SERVICE);
        durable::write(&LinuxDisk, &path, service_text(binary).as_bytes())?;
        fs::set_permissions(&path, Permissions::from_mode(0o755)).during("set the mode of", &path)?;
        durable::sync_file(&LinuxDisk, &path)?;
        Program::new("rc-update").args(["add", SERVICE, "default"]).output()?;
        durable::sync_name(&LinuxDisk, &Path::new("/etc/runlevels/default").join(SERVICE))
    }

    /// The service counts as started long after its runner has ended.
    pub fn wake_service(&self) -> Result<(), Error> {
        rc_service(SERVICE, "zap").and_then(|()| rc_service(SERVICE, "start"))
    }
}

pub fn set_runnable(service: &str, runnable: bool) -> Result<(), Error> {
    let path = Path::new(SCRIPTS).join(service);
    let mode = fs::metadata(&path).during("inspect", &path)?.permissions().mode();
    let mode = if runnable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
    fs::set_permissions(&path, Permissions::from_mode(mode)).during("set the mode of", &path)?;
    durable::sync_file(&LinuxDisk, &path)
}

/// Without dependencies, or a stop would take along services that no start brings back.
fn rc_service(service: &str, command: &str) -> Result<(), Error> {
    let program = Program::new("rc-service").called(format!("`rc-service {service} {command}`"));
    program.args(["--", service, "--nodeps", command]).all_output().map(drop)
}

fn log_of(service: &str) -> PathBuf {
    let script = fs::read_to_string(Path::new(SCRIPTS).join(service)).unwrap_or_default();
    let named = script.lines().rev().find_map(|line| line.trim().strip_prefix("error_log="));
    let literal = named.map(|path| path.trim_matches(['"', '\''])).filter(|path| !path.contains('$'));
    literal.map_or_else(|| format!("/var/log/{service}.log").into(), PathBuf::from)
}

/// Not a daemon in OpenRC's sense, which would be shown as crashed once its work is done.
fn service_text(binary: &Path) -> String {
    let binary = binary.display();
    format!(
        r#"#!/sbin/openrc-run
description="Finishes the step that refit has ordered on this host"

depend() {{
    after *
}}

start() {{
    [ -x {binary} ] || return 0
    env -i HOME=/root PATH={PATH} setsid {binary} host resume </dev/null >>/var/log/{SERVICE}.log 2>&1 &
    echo $! >/run/{SERVICE}.pid
}}

# At shutdown refit ends first, so that it does not take the end of a program that it runs for a failure.
stop() {{
    start-stop-daemon --stop --quiet --pidfile /run/{SERVICE}.pid --exec {binary} || true
}}
"#
    )
}
