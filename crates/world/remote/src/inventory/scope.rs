//! One host's variables: which definition wins, and what its `{{ name }}` references come to.

use std::{path::Path, sync::Arc};

use super::{
    error::{InventoryError, Place},
    layout::Layout,
    vars::{Value, Var, Vars},
};

/// For one variable, those that it refers to included. This also ends a cycle.
const MAX_REFERENCES: usize = 64;
const MAX_VALUE_BYTES: usize = 16 << 10;
const WRITE_IT_OUT: &str = "write the value out, or refer to another inventory variable as {{ name }}";

pub struct Scope<'a> {
    file: &'a Arc<Path>,
    pub host: &'a str,
    /// Weakest first.
    layers: Vec<&'a Vars>,
    vault: Option<&'a Place>,
}

/// A variable with its references resolved.
pub struct Setting<'a> {
    pub name: &'a str,
    pub text: String,
    place: &'a Place,
}

impl Setting<'_> {
    pub fn error(&self, fault: &str, next_step: &str) -> InventoryError {
        self.place.error(format!("{} {fault}", self.name), next_step)
    }

    /// For values that cannot hold a comment. In a vars section one stays attached to an unquoted value.
    pub fn without_comment(&self) -> &str {
        let comment = [" #", " ;", "\t#", "\t;"].iter().filter_map(|start| self.text.find(start)).min();
        self.text[..comment.unwrap_or(self.text.len())].trim()
    }
}

impl<'a> Scope<'a> {
    pub fn new(file: &'a Arc<Path>, layout: &'a Layout, name: &'a str) -> Self {
        let groups = layout.groups_of(name);
        let host = layout.hosts.get(name);
        let group_files = || groups.iter().map(|(_, group)| &group.files);
        let layers = (groups.iter().map(|(_, group)| &group.inline))
            .chain(group_files().map(|files| &files.vars))
            .chain(host.iter().flat_map(|host| &host.inline).map(|vars| &**vars))
            .chain(host.map(|host| &host.files.vars))
            .collect();
        let vault = group_files().chain(host.map(|host| &host.files)).rev().find_map(|files| files.vault.as_ref());
        Self { file, host: name, layers, vault }
    }

    /// The first of `aliases` that is set, at whatever level: that is how Ansible picks among them.
    pub fn get(&self, aliases: &[&'static str]) -> Result<Option<Setting<'a>>, InventoryError> {
        for name in aliases {
            let Some(var) = self.find(name) else { continue };
            let text = self
                .resolve(name, var, &mut 0)
                .map_err(|(fault, next_step)| var.place.error(format!("{name} of {} {fault}", self.host), next_step))?;
            let setting = Setting { name, text, place: &var.place };
            if setting.text.contains(['\0', char::REPLACEMENT_CHARACTER]) {
                return Err(setting.error("holds bytes that are not text", "save the file as UTF-8"));
            }
            if !setting.text.is_empty() {
                return Ok(Some(setting));
            }
        }
        Ok(None)
    }

    pub fn error(&self, cause: String, next_step: &str) -> InventoryError {
        Place::whole(self.file).error(cause, next_step)
    }

    fn find(&self, name: &str) -> Option<&'a Var> {
        self.layers.iter().rev().find_map(|vars| vars.get(name))
    }

    /// Fails with the fault and the next step.
    fn resolve(&self, name: &str, var: &Var, references: &mut usize) -> Result<String, (String, &'static str)> {
        let subject = if *references == 0 { String::new() } else { format!("depends on {name}, which ") };
        let fault = |fault: &str, next_step| (format!("{subject}{fault}"), next_step);
        let mut rest = match &var.value {
            Value::Null => "",
            Value::Text(text) => text,
            Value::Verbatim(text) => return Ok(text.to_string()),
            Value::Encrypted => return Err(fault("is encrypted with Ansible Vault", "refit needs it in plain text")),
            Value::Collection => return Err(fault("is a list or a mapping", "make it one value")),
        };
        let unsupported = || fault("is a template that refit cannot evaluate", WRITE_IT_OUT);
        if rest.contains("{%") || (rest.contains("{#") && rest.contains("#}")) {
            return Err(unsupported());
        }
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("{{") {
            let (reference, after) =
                after.split_once("}}").filter(|(inside, _)| is_variable_name(inside.trim())).ok_or_else(unsupported)?;
            *references += 1;
            if *references > MAX_REFERENCES {
                return Err((format!("refers to itself, or to over {MAX_REFERENCES} variables"), WRITE_IT_OUT));
            }
            text = text + before + &self.follow(reference.trim(), references)?;
            if text.len() > MAX_VALUE_BYTES {
                return Err(fault(&format!("expands to more than {MAX_VALUE_BYTES} bytes"), WRITE_IT_OUT));
            }
            rest = after;
        }
        Ok(text + rest)
    }

    fn follow(&self, name: &str, references: &mut usize) -> Result<String, (String, &'static str)> {
        match (name, self.find(name), self.vault) {
            (_, Some(var), _) => self.resolve(name, var, references),
            ("inventory_hostname" | "ansible_host", ..) => Ok(self.host.to_owned()),
            ("inventory_hostname_short", ..) => Ok(self.host.split('.').next().unwrap_or_default().to_owned()),
            ("inventory_dir", ..) => {
                let file = std::path::absolute(self.file).unwrap_or_else(|_| self.file.to_path_buf());
                Ok(file.parent().unwrap_or(&file).display().to_string())
            }
            (_, None, Some(vault)) => Err((
                format!("depends on {name}, which may be in {vault}, a file encrypted with Ansible Vault"),
                "refit needs it in plain text",
            )),
            (_, None, None) => Err((format!("depends on {name}, which the inventory does not define"), "define it")),
        }
    }
}

fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
