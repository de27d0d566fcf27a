//! An entry of `passwd.users`.

use std::collections::BTreeSet;

use refit_model::machine::CORE_USER;
use serde_json::{Value, json};

use super::{override_with, without_nulls};
use crate::field::Field;

const FIELDS: [&str; 3] = ["name", "sshAuthorizedKeys", "passwordHash"];
const UNSUPPORTED: [&str; 12] = [
    "create",
    "gecos",
    "groups",
    "homeDir",
    "noCreateHome",
    "noLogInit",
    "noUserGroup",
    "primaryGroup",
    "shell",
    "shouldExist",
    "system",
    "uid",
];

#[derive(Default)]
pub struct User {
    keys: Vec<String>,
    password_hash: Option<String>,
}

impl User {
    pub(super) fn read(entry: &Field) -> Result<Self, String> {
        entry.only(&[&FIELDS[..], &UNSUPPORTED].concat())?;
        if entry.get("name").required_text()? != CORE_USER {
            return Err(entry.get("name").fault(format!("is not {CORE_USER}, the only user supported; remove it")));
        }
        entry.without(&UNSUPPORTED, "give only sshAuthorizedKeys and passwordHash")?;
        let mut keys = Vec::new();
        for key in entry.get("sshAuthorizedKeys").list()? {
            // An installer puts a whole file of keys in one entry.
            for line in key.text()?.unwrap_or_default().lines().map(str::trim).filter(|line| !line.is_empty()) {
                if line.contains(|c: char| c.is_control() && c != '\t') {
                    return Err(key.fault("has a control character; copy the key again"));
                }
                keys.push(line.to_owned());
            }
        }
        let hash = entry.get("passwordHash");
        let password_hash = hash.text()?;
        if password_hash.is_some_and(|hash| hash.contains(|c: char| !c.is_ascii_graphic() || c == ':')) {
            return Err(hash.fault("has a character that no hash has; give what `openssl passwd -6` prints"));
        }
        Ok(Self { keys, password_hash: password_hash.map(str::to_owned) })
    }

    pub(super) fn merge(&mut self, later: Self) {
        let mut seen = BTreeSet::new();
        self.keys.extend(later.keys);
        self.keys.retain(|key| seen.insert(key.clone()));
        override_with(&mut self.password_hash, later.password_hash);
    }

    /// One to a line.
    pub fn authorized_keys(&self) -> Option<String> {
        (!self.keys.is_empty()).then(|| self.keys.join("\n") + "\n")
    }

    pub fn password_hash(&self) -> Option<&str> {
        self.password_hash.as_deref().filter(|hash| !hash.is_empty())
    }

    pub(super) fn to_json(&self) -> Option<Value> {
        let (keys, hash) = ((!self.keys.is_empty()).then_some(&self.keys), self.password_hash());
        let user = json!({"name": CORE_USER, "passwordHash": hash, "sshAuthorizedKeys": keys});
        (keys.is_some() || hash.is_some()).then(|| without_nulls(user))
    }
}
