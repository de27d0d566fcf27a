//! Units, their logs, and refit's own service.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use refit_model::host::{OWN_SERVICE, UNIT_FOLDER};

use super::{
    LinuxDisk, excerpt,
    program::{PATH, Program},
};
use crate::{Error, UnitCommand, UnitStatus, durable, error::During, os::full_unit_name};

/// A drop-in. A mask would take the place of a unit that lies in that folder itself.
const STOPPED: &str = "zz-refit-stopped.conf";
const ONCE: &str = "refit-once.service";
const RUNTIME_FOLDER: &str = "/run/systemd/system";
const NETWORK_AND_RUNTIME: [&str; 3] = ["network-online.target", "containerd.service", "crio.service"];
/// A little more than systemd-networkd waits for a network.
const BOOT_PATIENCE: Duration = Duration::from_secs(150);

pub fn restart(unit: &str) -> Result<(), Error> {
    systemctl(&["daemon-reload"])?;
    // A unit that has hit its start limit refuses to restart, which would fail the undo. One that is not loaded has
    // nothing to reset.
    systemctl(&["reset-failed", "--", unit]).ok();
    systemctl(&["restart", "--no-block", "--", unit]).map(drop)
}

pub fn command(unit: &str, command: UnitCommand, timeout: Duration) -> Result<(), Error> {
    let run = |verb| {
        let systemctl = Program::new("systemctl").called(format!("`systemctl {verb} {unit}`"));
        systemctl.args([verb, "--", unit]).timeout(timeout).output().map(drop)
    };
    match command {
        UnitCommand::Reload => run("reload"),
        UnitCommand::Restart => {
            // A start that hangs would take the restart in, and it would hang too.
            if systemctl(&["show", "--property=ActiveState", "--", unit])?.contains("=activating") {
                run("stop")?;
            }
            run("reset-failed").ok();
            run("restart")
        }
        UnitCommand::Stop => {
            let stopped = run("stop");
            // One whose file has gone stays listed for as long as it counts as failed.
            run("reset-failed").ok();
            if systemctl(&["show", "--property=ActiveState", "--", unit])?.contains("=inactive") {
                Ok(())
            } else {
                stopped
            }
        }
    }
}

/// In place of `After=`, which has no deadline: a configuration that hangs either must still be undone.
pub fn await_network_and_runtime() {
    let (began, args) = (Instant::now(), [&["list-jobs", "--no-legend", "--full"], &NETWORK_AND_RUNTIME[..]].concat());
    let is_starting = |jobs: String| NETWORK_AND_RUNTIME.iter().any(|unit| jobs.contains(unit));
    while began.elapsed() < BOOT_PATIENCE && systemctl(&args).is_ok_and(is_starting) {
        std::thread::sleep(Duration::from_millis(500));
    }
}

pub fn stop_for_good(unit: &str) -> Result<(), Error> {
    let path = stopper_of(unit);
    let folder = durable::folder_of(&path);
    fs::create_dir_all(folder).during("create", folder)?;
    durable::sync_name(&LinuxDisk, folder)?;
    let text = format!(
        "# refit is restoring this cluster, and removes this file when it is done.\n[Unit]\nConditionPathExists=!{}\n",
        path.display()
    );
    write_readable(&path, &text)?;
    systemctl(&["daemon-reload"])?;
    systemctl(&["stop", "--", unit]).map(drop)
}

pub fn release(unit: &str) -> Result<(), Error> {
    let path = stopper_of(unit);
    durable::remove(&LinuxDisk, &path)?;
    // It stays if it holds other drop-ins.
    fs::remove_dir(durable::folder_of(&path)).ok();
    systemctl(&["daemon-reload"]).map(drop)
}

fn stopper_of(unit: &str) -> PathBuf {
    Path::new(UNIT_FOLDER).join(format!("{unit}.d")).join(STOPPED)
}

/// As a copy of the unit, so that it has the same variables, limits and security context.
pub fn run_once(unit: &str, program: &Path, args: &[String], timeout: Duration) -> Result<(), Error> {
    let text = as_one_run(unit, &systemctl(&["cat", "--", unit])?, program, args);
    let text = text.ok_or_else(|| Error::Wrapped { unit: unit.to_owned(), program: program.to_owned() })?;
    let (path, began) = (Path::new(RUNTIME_FOLDER).join(ONCE), Instant::now());
    durable::write(&LinuxDisk, &path, text.as_bytes())?;
    systemctl(&["daemon-reload"])?;
    let ran = Program::new("systemctl").args(["restart", ONCE]).timeout(timeout).output();
    let reason = ran.err().map(|error| last_error(ONCE, began.elapsed()).unwrap_or_else(|| error.to_string()));
    systemctl(&["stop", ONCE])?;
    systemctl(&["reset-failed", ONCE]).ok();
    durable::remove(&LinuxDisk, &path)?;
    systemctl(&["daemon-reload"])?;
    let failed =
        |reason| Error::Program { program: program.display().to_string(), failure: format!("failed: {reason}") };
    reason.map_or(Ok(()), |reason| Err(failed(reason)))
}

/// `definition` is a unit with its drop-ins. `None` unless it starts `program`.
fn as_one_run(unit: &str, definition: &str, program: &Path, args: &[String]) -> Option<String> {
    let lines =
        definition.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']) && !line.contains(STOPPED));
    let text = lines.collect::<Vec<_>>().join("\n").replace("\\\n", " ");
    // Upstream names its files of variables after the unit. `%n` stays: RKE2 finds its own processes by that.
    let stem = unit.trim_end_matches(".service");
    let text = text.replace("%N", stem).replace("%p", stem);
    let command = text.lines().rev().find_map(|line| line.strip_prefix("ExecStart")?.trim_start().strip_prefix('='))?;
    let started = command.split_whitespace().next()?.trim_matches(['"', '\'']);
    fs::canonicalize(started).ok().filter(|started| started == program)?;
    let quoted = |arg: &String| format!(" {:?}", arg.replace('%', "%%").replace('$', "$$"));
    Some(format!(
        "{text}\n\n[Service]\nType=oneshot\nRestart=no\nTimeoutStartSec=0\nExecStart=\nExecStart={}{}\n",
        command.trim_end_matches('\\').trim(),
        args.iter().map(quoted).collect::<String>()
    ))
}

fn write_readable(path: &Path, text: &str) -> Result<(), Error> {
    durable::write(&LinuxDisk, path, text.as_bytes())?;
    fs::set_permissions(path, Permissions::from_mode(0o644)).during("set the mode of", path)
}

pub fn status(unit: &str) -> Result<UnitStatus, Error> {
    systemctl(&["show", "--property=ActiveState,MainPID,InvocationID", "--", unit]).map(|shown| parse_status(&shown))
}

/// The program's own words if it left any, and else systemd's about it.
pub fn last_error(unit: &str, period: Duration) -> Option<String> {
    let unit = full_unit_name(unit);
    let since = format!("--since=-{}s", period.as_secs() + 1);
    [format!("_SYSTEMD_UNIT={unit}"), format!("--unit={unit}")].iter().find_map(|filter| {
        let args = ["--quiet", "--no-pager", "--all", "--output=cat", "--lines=2000", &since, filter];
        excerpt::last_error(&Program::new("journalctl").args(args).output().ok()?)
    })
}

pub fn install_service(binary: &Path) -> Result<(), Error> {
    let path = Path::new(UNIT_FOLDER).join(OWN_SERVICE);
    write_readable(&path, &service_text(binary))?;
    // This reloads the unit files as well.
    systemctl(&["enable", OWN_SERVICE])?;
    let link = Path::new(UNIT_FOLDER).join("multi-user.target.wants").join(OWN_SERVICE);
    durable::sync_file(&LinuxDisk, &link)
}

pub fn wake_service() -> Result<(), Error> {
    // The next boot starts it in any case.
    unless_shutting_down(systemctl(&["start", "--no-block", OWN_SERVICE]).map(drop))
}

pub fn reboot() -> Result<(), Error> {
    systemctl(&["reboot"]).map(drop)
}

/// Takes back a failure if the host is going down, when most requests fail.
pub fn unless_shutting_down(result: Result<(), Error>) -> Result<(), Error> {
    let is_stopping = || systemctl(&["show", "--property=SystemState"]).is_ok_and(|state| state.contains("=stopping"));
    result.or_else(|error| if is_stopping() { Ok(()) } else { Err(error) })
}

fn systemctl(args: &[&str]) -> Result<String, Error> {
    Program::new("systemctl").called(format!("`systemctl {}`", args.join(" "))).args(args).output()
}

fn parse_status(shown: &str) -> UnitStatus {
    let property = |name| shown.lines().find_map(|line| line.strip_prefix(name)).filter(|value| !value.is_empty());
    let pid = property("MainPID=").filter(|pid| *pid != "0");
    UnitStatus {
        running: property("ActiveState=") == Some("active") && pid.is_some(),
        // systemd has had invocation ids since release 232.
        invocation: property("InvocationID=").or(pid).unwrap_or_default().to_owned(),
    }
}

fn service_text(binary: &Path) -> String {
    let binary = binary.display();
    format!(
        "\
[Unit]
Description=Finishes the step that refit has ordered on this host
# It comes after no other service, since it may have to undo what keeps that from starting.
ConditionPathExists={binary}
StartLimitIntervalSec=0

[Service]
# Boot does not wait for a simple service.
Type=simple
# SELinux lets systemd itself start no program from /var/lib.
ExecStart=/usr/bin/env {binary} host resume
SyslogIdentifier=refit
Environment=HOME=/root PATH={PATH}
Restart=on-failure
RestartSec=2
# At shutdown refit ends first, so that it does not take the end of a program that it runs for a failure.
KillMode=mixed

[Install]
WantedBy=multi-user.target
"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_run_takes_the_last_command_line_and_leaves_the_stop_out() {
        let program = fs::canonicalize("/bin/sh").unwrap();
        let definition = format!(
            "[Service]\nEnvironmentFile=-/etc/default/%N\nExecStart=/bin/false\n# a drop-in\nExecStart=\nExecStart=/bin/sh \\\n  server \\\n\t'--token' \\\n\n\
             [Unit]\nConditionPathExists=!/etc/{STOPPED}\n"
        );
        let text = as_one_run("k3s.service", &definition, &program, &["--path=/a b%".to_owned()]).unwrap();
        assert!(text.ends_with("ExecStart=\nExecStart=/bin/sh  server  '--token' \"--path=/a b%%\"\n"), "{text}");
        assert!(!text.contains("Condition") && text.contains("/etc/default/k3s\n"), "{text}");
        assert_eq!(as_one_run("k3s.service", &definition, Path::new("/usr/bin/k3s"), &[]), None);
    }

    #[test]
    fn a_unit_between_two_crashes_is_not_running() {
        let status = |running, invocation: &str| UnitStatus { running, invocation: invocation.to_owned() };
        assert_eq!(parse_status("MainPID=0\nActiveState=activating\nInvocationID=ab\n"), status(false, "ab"));
        assert_eq!(parse_status("MainPID=7\nActiveState=active\nInvocationID=cd\n"), status(true, "cd"));
        assert_eq!(parse_status("MainPID=7\nActiveState=active\n"), status(true, "7"));
    }
}
