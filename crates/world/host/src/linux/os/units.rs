//! What systemd knows of a unit, and whether a boot starts it.

use refit_model::{machine::Enablement, text::chain};

use super::NativeOs;
use crate::{Error, LoadedUnit, UnitFile, linux::program::Program};

pub fn file(os: &NativeOs, unit: &str) -> Result<UnitFile, Error> {
    // It fails for most states, and names them all the same.
    let (state, outcome) = systemctl(os, &["is-enabled", "--", unit])?.output_and_outcome()?;
    match (state.trim(), outcome) {
        ("enabled", _) => Ok(UnitFile::Enabled),
        ("disabled" | "enabled-runtime" | "linked" | "linked-runtime", _) => Ok(UnitFile::Disabled),
        ("masked" | "masked-runtime", _) => Ok(UnitFile::Masked),
        ("not-found", _) => Ok(UnitFile::Absent),
        // Before release 253.
        ("", Err(error)) if chain(&error).contains("No such file or directory") => Ok(UnitFile::Absent),
        ("", Err(error)) => Err(error),
        _ => Ok(UnitFile::Static),
    }
}

/// One that cannot be read has none.
pub fn companions(os: &NativeOs, unit: &str) -> Vec<String> {
    let definition = systemctl(os, &["cat", "--", unit]).and_then(Program::output).unwrap_or_default();
    let lists = definition.lines().filter_map(|line| line.trim().strip_prefix("Also")?.trim_start().strip_prefix('='));
    lists.flat_map(str::split_whitespace).map(str::to_owned).collect()
}

pub fn set_enablement(os: &NativeOs, unit: &str, enablement: Enablement) -> Result<(), Error> {
    let verb = match enablement {
        Enablement::Enabled => "enable",
        Enablement::Disabled => "disable",
        Enablement::Preset => "preset",
    };
    systemctl(os, &[verb, "--no-reload", "--", unit])?.output().map(drop)
}

pub fn loaded(os: &NativeOs, unit: &str) -> Result<Option<LoadedUnit>, Error> {
    let properties = "--property=LoadState,ActiveState,CanReload,Type,RemainAfterExit,MainPID";
    Ok(parse_loaded(&systemctl(os, &["show", properties, "--", unit])?.output()?))
}

pub fn reload_files(os: &NativeOs) -> Result<(), Error> {
    systemctl(os, &["daemon-reload"])?.output().map(drop)
}

/// The links of old init scripts are left alone, since nothing would put them back.
fn systemctl(os: &NativeOs, args: &[&str]) -> Result<Program, Error> {
    let name = format!("`systemctl {}`", args.join(" "));
    Ok(os.tool("systemctl")?.called(name).envs([("SYSTEMCTL_SKIP_SYSV", "1")]).args(args))
}

fn parse_loaded(shown: &str) -> Option<LoadedUnit> {
    let property = |name| shown.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    // Only a service has a main process, and of one that forks systemd may not know it.
    let has_no_process = property("MainPID=").is_empty()
        || (property("Type="), property("ActiveState="), property("MainPID=")) == ("forking", "active", "0");
    (!matches!(property("LoadState="), "not-found" | "masked")).then(|| LoadedUnit {
        can_reload: property("CanReload=") == "yes",
        is_stopped: matches!(property("ActiveState="), "inactive" | "failed"),
        is_long_running: !has_no_process && property("Type=") != "oneshot" && property("RemainAfterExit=") != "yes",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_service_whose_process_stays_is_long_running() {
        for (shown, is_long_running) in [
            ("Type=notify MainPID=7 ActiveState=active RemainAfterExit=no", Some(true)),
            ("Type=simple MainPID=0 ActiveState=failed RemainAfterExit=no", Some(true)),
            ("Type=oneshot MainPID=0 ActiveState=inactive RemainAfterExit=no", Some(false)),
            ("Type=forking MainPID=0 ActiveState=active RemainAfterExit=no", Some(false)),
            ("Type=ext4 ActiveState=active", Some(false)),
            ("LoadState=not-found MainPID=7 ActiveState=active", None),
        ] {
            assert_eq!(
                parse_loaded(&shown.replace(' ', "\n")).map(|it| it.is_long_running),
                is_long_running,
                "{shown}"
            );
        }
    }
}
