//! ssh's command line. ssh takes the first value that it is given for an option, so the order sets who decides.

use std::path::Path;

use tokio::process::Command;

use super::script::quote;
use crate::SshTarget;

/// What refit cannot work without, and so puts before the inventory's arguments.
const REQUIRED: [&str; 5] =
    ["BatchMode=yes", "LogLevel=ERROR", "RemoteCommand=none", "PermitLocalCommand=no", "RequestTTY=no"];
/// What the inventory's arguments may change, and the user's SSH config may not.
const DEFAULTS: [&str; 4] =
    ["StrictHostKeyChecking=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3"];
/// Bridges the gaps between calls, and bounds how long a master outlives a refit that was killed.
const PERSIST: &str = "ControlPersist=20";

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// Logs in, and then listens at the socket in the background.
    Master(&'a Path),
    /// Goes through the socket, or logs in by itself if the master is gone or out of sessions.
    Client(&'a Path),
    Alone,
}

/// Ends with the destination. What is added to it is the remote command.
pub fn ssh(target: &SshTarget, role: Role) -> Command {
    let mut command = Command::new("ssh");
    // The ssh that ProxyJump starts inherits no BatchMode. This makes its prompts fail instead of hang.
    command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
    command.args(options(["ClearAllForwardings=yes"])).args(login_arguments(target, role));
    command.args(["-T", "--", &target.address]);
    command
}

/// Joins its standard streams to `destination` through a master, and never logs in by itself.
pub fn forward(socket: &Path, destination: &str) -> Command {
    let mut command = Command::new("ssh");
    command.args(["-F", "/dev/null", "-v", "-o", "ProxyCommand=false", "-S"]).arg(socket);
    command.args(["-W", destination, "master"]);
    command
}

fn login_arguments(target: &SshTarget, role: Role) -> Vec<String> {
    let path = |socket: &Path| format!("ControlPath={}", socket.display());
    let mut args = options(REQUIRED);
    args.extend(match role {
        Role::Master(socket) => {
            [options(["ControlMaster=yes", &path(socket), PERSIST]), vec!["-f".into(), "-N".into()]].concat()
        }
        Role::Client(socket) => options(["ControlMaster=no", &path(socket), "ControlPersist=no"]),
        Role::Alone => options(["ControlMaster=no", "ControlPath=none", "ControlPersist=no"]),
    });
    args.extend(target.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
    args.extend(target.user.iter().flat_map(|user| ["-l".to_owned(), user.clone()]));
    args.extend(target.key_file.iter().flat_map(|file| ["-i".to_owned(), file.display().to_string()]));
    args.extend(target.args.iter().cloned());
    args.extend(target.bastion.iter().flat_map(|bastion| options([&proxy_command(bastion)])));
    args.extend(options(DEFAULTS));
    args
}

/// ProxyJump would be shorter, but it carries neither the bastion's key file nor any option.
fn proxy_command(bastion: &SshTarget) -> String {
    let word = |text: &str| quote(text).replace('%', "%%");
    let args: Vec<String> = login_arguments(bastion, Role::Alone).iter().map(|arg| word(arg)).collect();
    format!("ProxyCommand=ssh {} -W '[%h]:%p' -- {}", args.join(" "), word(&bastion.address))
}

fn options<const N: usize>(settings: [&str; N]) -> Vec<String> {
    settings.iter().flat_map(|setting| ["-o", setting]).map(str::to_owned).collect()
}
