//! What Ansible's connection variables say about reaching a host and becoming root there.

use std::{env, path::PathBuf};

use super::{
    error::InventoryError,
    pattern::{is_address_character, parse_port},
    scope::{Scope, Setting},
};
use crate::Secret;

// Where several aliases are set, the first wins.
pub(super) const HOST: &[&str] = &["ansible_ssh_host", "ansible_host"];
const PORT: &[&str] = &["ansible_ssh_port", "ansible_port"];
const USER: &[&str] = &["ansible_ssh_user", "ansible_user"];
const KEY_FILE: &[&str] = &["ansible_ssh_private_key_file", "ansible_private_key_file"];
const BECOME: &[&str] = &["ansible_become", "ansible_sudo"];
const PASSWORD: &[&str] =
    &["ansible_sudo_pass", "ansible_sudo_password", "ansible_become_pass", "ansible_become_password"];
/// These add up.
const SSH_ARGS: [&str; 3] = ["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub route: Route,
    pub sudo: Sudo,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// The host is the machine that refit runs on.
    Local,
    Ssh(SshTarget),
}

/// What is unset is left to the user's SSH config.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SshTarget {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub key_file: Option<PathBuf>,
    pub args: Vec<String>,
    pub bastion: Option<Box<SshTarget>>,
}

/// Matters only where the login is not root's, so faults are kept here until then.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sudo {
    Allowed { password: Result<Option<Secret>, InventoryError> },
    RuledOut(InventoryError),
}

impl Login {
    /// For a node that no inventory describes. `None` if `address` is not one.
    pub(crate) fn by_address(address: &str) -> Option<Self> {
        let route = Route::Ssh(SshTarget { address: address.to_owned(), ..SshTarget::default() });
        is_address(address).then_some(Self { route, sudo: Sudo::Allowed { password: Ok(None) } })
    }

    pub(super) fn resolve(scope: &Scope, bastion: Option<&Scope>) -> Result<Self, InventoryError> {
        let sudo = match allow_sudo(scope) {
            Ok(()) => Sudo::Allowed { password: scope.get(PASSWORD).map(|set| set.map(|set| Secret::new(&set.text))) },
            Err(error) => Sudo::RuledOut(error),
        };
        if is_local(scope)? {
            return Ok(Self { route: Route::Local, sudo });
        }
        let mut target = SshTarget::resolve(scope)?;
        if let Some(bastion) = bastion
            && !target.has_jump_host()
            && !is_local(bastion)?
        {
            target.bastion = Some(Box::new(SshTarget::resolve(bastion)?));
        }
        Ok(Self { route: Route::Ssh(target), sudo })
    }
}

impl SshTarget {
    fn resolve(scope: &Scope) -> Result<Self, InventoryError> {
        let address = match scope.get(HOST)? {
            Some(set) => {
                let address = set.without_comment().trim_start_matches('[').trim_end_matches(']');
                let invalid =
                    || set.error("is not a host name or an address", "give one, and any port as ansible_port");
                is_address(address).then_some(address).ok_or_else(invalid)?.to_owned()
            }
            None if is_address(scope.host) => scope.host.to_owned(),
            None => return Err(scope.error(format!("{:?} is not an address", scope.host), "set its ansible_host")),
        };
        let port = scope.get(PORT)?.map(|set| {
            parse_port(set.without_comment()).ok_or_else(|| set.error("is not a port", "give a number from 1 to 65535"))
        });
        let user = scope.get(USER)?.map(|set| match set.without_comment() {
            user if is_user(user) => Ok(user.to_owned()),
            _ => Err(set.error("is not a user name", "check it for spaces and quotes")),
        });
        let key_file = scope.get(KEY_FILE)?.map(|set| expand_home(set.without_comment()));
        let mut args = Vec::new();
        for name in SSH_ARGS {
            args.extend(scope.get(&[name])?.as_ref().map(split_args).transpose()?.unwrap_or_default());
        }
        Ok(Self { address, port: port.transpose()?, user: user.transpose()?, key_file, args, bastion: None })
    }

    /// As far as the inventory tells. The user's SSH config may name one too.
    pub(crate) fn has_jump_host(&self) -> bool {
        self.bastion.is_some()
            || self.args.iter().any(|arg| arg.starts_with("-J"))
            || self.option("ProxyJump").or(self.option("ProxyCommand")).is_some()
    }

    pub(super) fn checks_host_keys(&self) -> bool {
        let is_strict = |value: &str| ["yes", "true", "ask"].iter().any(|strict| value.eq_ignore_ascii_case(strict));
        self.option("StrictHostKeyChecking").is_none_or(is_strict)
            && self.bastion.as_deref().is_none_or(Self::checks_host_keys)
    }

    /// The first value that the arguments give an `-o` option, which is the one that ssh takes.
    fn option(&self, name: &str) -> Option<&str> {
        let is_separator = |c: char| c == '=' || c.is_whitespace();
        self.args.iter().enumerate().find_map(|(at, arg)| {
            let option = if arg == "-o" { self.args.get(at + 1)? } else { arg.strip_prefix("-o")? };
            let (key, value) = option.trim().split_once(is_separator)?;
            key.eq_ignore_ascii_case(name).then(|| value.trim_matches(|c| is_separator(c) || c == '"'))
        })
    }
}

fn is_local(scope: &Scope) -> Result<bool, InventoryError> {
    let Some(set) = scope.get(&["ansible_connection"])? else { return Ok(false) };
    match plugin_name(&set) {
        "local" => Ok(true),
        "ssh" | "smart" | "paramiko" | "paramiko_ssh" => Ok(false),
        other => Err(set.error(&format!("is {:?}, which refit cannot use", first_word(other)), "use ssh or local")),
    }
}

fn allow_sudo(scope: &Scope) -> Result<(), InventoryError> {
    if let Some(set) = scope.get(BECOME)? {
        match set.without_comment().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" | "y" | "t" => {}
            "false" | "no" | "off" | "0" | "n" | "f" => {
                return Err(set.error("is false, and the login is not root's", "set it to true, or log in as root"));
            }
            _ => return Err(set.error("is neither true nor false", "set it to true")),
        }
    }
    match scope.get(&["ansible_become_method"])? {
        Some(set) if plugin_name(&set) != "sudo" => {
            let fault = format!("is {:?}, and refit knows only sudo", first_word(plugin_name(&set)));
            Err(set.error(&fault, "use sudo, or log in as root"))
        }
        _ => Ok(()),
    }
}

fn plugin_name<'a>(set: &'a Setting) -> &'a str {
    set.without_comment().trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.")
}

/// What follows it may be another variable, put on the same line by mistake.
fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

fn split_args(set: &Setting) -> Result<Vec<String>, InventoryError> {
    const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
    // Options pasted from a web page can have no-break spaces between them.
    let args = shlex::split(&set.text.replace('\u{a0}', " "))
        .ok_or_else(|| set.error("has a quote that is not closed", "close it"))?;
    // ssh would take a stray word for the host, and an option without its value would swallow the next one.
    let mut rest = args.iter();
    while let Some(arg) = rest.next() {
        let flags = arg.strip_prefix('-').filter(|flags| flags.starts_with(char::is_alphanumeric));
        let is_whole = flags.is_some_and(|flags| {
            flags.find(|flag| WITH_VALUE.contains(flag)) != Some(flags.len() - 1) || rest.next().is_some()
        });
        if !is_whole {
            return Err(set.error("holds something other than whole ssh options", "quote each value that has spaces"));
        }
    }
    Ok(args)
}

fn is_address(text: &str) -> bool {
    let has_port = text.matches(':').count() == 1;
    !text.is_empty() && !has_port && !text.starts_with('-') && text.chars().all(is_address_character)
}

/// A backslash is allowed for the sake of `DOMAIN\user`.
fn is_user(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('-') && text.chars().all(|c| is_address_character(c) || "\\+$".contains(c))
}

/// `~user/` is left for ssh to expand.
fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}
