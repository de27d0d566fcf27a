//! Ansible inventories, read for one purpose: how to log in to each host.
//!
//! Reading checks the structure. Variables are resolved only when a host is used, so that what refit does not
//! understand matters only where refit needs it.

mod error;
mod ini;
mod layout;
mod login;
mod matching;
mod pattern;
mod scope;
#[cfg(test)]
mod tests;
mod text;
mod vars;
mod vars_files;
mod yaml;
mod yaml_tree;

use std::{
    fmt,
    path::Path,
    sync::{Arc, OnceLock},
};

pub use error::InventoryError;
pub use login::{Login, Route, SshTarget, Sudo};

use error::Place;
use layout::Layout;
use matching::Index;
use scope::Scope;

/// Kubespray reaches every other host through the one of this name.
const BASTION: &str = "bastion";

#[derive(Clone)]
pub struct Inventory {
    file: Arc<Path>,
    layout: Layout,
    index: OnceLock<Index>,
}

impl Inventory {
    /// Reads an INI, YAML or JSON file, and the `group_vars` and `host_vars` beside it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, InventoryError> {
        let file: Arc<Path> = path.as_ref().into();
        let mut inventory = Self::parse(&file, &text::read(&file)?)?;
        vars_files::load(file.parent().unwrap_or(Path::new("")), &mut inventory.layout)?;
        Ok(inventory)
    }

    fn parse(file: &Arc<Path>, text: &str) -> Result<Self, InventoryError> {
        const EXPORT: &str = "export it with `ansible-inventory --list`, and give refit the result";
        let whole = Place::whole(file);
        if text.starts_with("#!") {
            return Err(whole.error("this is a script, and refit runs no dynamic inventory", EXPORT));
        }
        if text::is_vault(text) {
            return Err(whole.error("the file is encrypted with Ansible Vault", EXPORT));
        }
        let mut layout = if looks_like_yaml(text) { yaml::parse(file, text)? } else { ini::parse(file, text)? };
        if layout.hosts.is_empty() {
            return Err(whole.error("it names no hosts", "add the cluster's nodes, or uncomment their lines"));
        }
        layout.rank_groups()?;
        Ok(Self { file: file.clone(), layout, index: OnceLock::new() })
    }

    /// Every host but the bastion, in the file's order.
    pub fn host_names(&self) -> Vec<String> {
        self.group(layout::ALL).into_iter().filter(|name| name != BASTION).collect()
    }

    /// The hosts of a group and of the groups below it, in the file's order. Empty if there is no such group.
    pub fn group(&self, name: &str) -> Vec<String> {
        let is_member = |host: &&String| self.layout.groups_of(host).iter().any(|(group, _)| *group == name);
        self.layout.host_order.iter().filter(is_member).cloned().collect()
    }

    /// How to reach the host of exactly this name, and become root there.
    pub fn login(&self, host: &str) -> Result<Login, InventoryError> {
        if !self.layout.hosts.contains_key(host) {
            return Err(self.error(format!("it has no host {host:?}"), "add it"));
        }
        let bastion = (host != BASTION && self.layout.hosts.contains_key(BASTION)).then(|| self.scope(BASTION));
        Login::resolve(&self.scope(host), bastion.as_ref())
    }

    /// The hosts whose own ssh arguments accept a host key that is not yet known, on them or on their bastion.
    pub fn hosts_with_unchecked_keys(&self) -> Vec<String> {
        let is_unchecked = |host: &String| match self.login(host).map(|login| login.route) {
            Ok(Route::Ssh(target)) => !target.checks_host_keys(),
            Ok(Route::Local) | Err(_) => false,
        };
        self.host_names().into_iter().filter(is_unchecked).collect()
    }

    fn scope<'a>(&'a self, host: &'a str) -> Scope<'a> {
        Scope::new(&self.file, &self.layout, host)
    }

    fn error(&self, cause: String, next_step: &str) -> InventoryError {
        Place::whole(&self.file).error(cause, next_step)
    }
}

/// Leaves the variables out, since any of them may be a password.
impl fmt::Debug for Inventory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inventory").field("file", &self.file).field("hosts", &self.layout.host_order).finish()
    }
}

/// Goes by the first line that says anything, since inventories often have no extension.
fn looks_like_yaml(text: &str) -> bool {
    let Some(line) = text.lines().map(str::trim).find(|line| !text::is_blank_or_comment(line)) else { return false };
    let word = line.split_whitespace().next().unwrap_or_default();
    // An IPv6 address can end in two colons.
    let is_key = (word.ends_with(':') && !word.ends_with("::")) || line[word.len()..].trim_start().starts_with(':');
    is_key || word == "-" || ["---", "%YAML", "{"].iter().any(|start| line.starts_with(start))
}
