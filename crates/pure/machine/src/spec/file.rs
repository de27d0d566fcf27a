//! An entry of `storage.files`.

use refit_model::machine::Owner;
use serde_json::{Value, json};

use super::{Ignition, blame, override_with, without_nulls};
use crate::{contents::check_url, field::Field, names};

const FIELDS: [&str; 7] = ["path", "contents", "mode", "user", "group", "overwrite", "append"];

#[derive(Default)]
pub struct File {
    /// The configs that speak of it.
    pub given_by: Vec<String>,
    source: Option<String>,
    pub is_gzip: bool,
    pub hash: Option<String>,
    mode: Option<u32>,
    pub user: Account,
    pub group: Account,
}

#[derive(Default)]
pub struct Account {
    id: Option<u32>,
    name: Option<String>,
}

impl File {
    pub const DEFAULT_MODE: u32 = 0o644;

    pub(super) fn read(entry: &Field, version: Ignition, config: &str) -> Result<Self, String> {
        refuse_unsupported(entry, version)?;
        let contents = entry.get("contents");
        contents.only(&["source", "compression", "verification", "httpHeaders"])?;
        contents.without(&["httpHeaders"], "nothing is fetched, so remove it")?;
        let verification = contents.get("verification");
        verification.only(&["hash"])?;
        Ok(Self {
            given_by: vec![config.to_owned()],
            source: source(&contents.get("source"), version)?,
            is_gzip: is_gzip(&contents.get("compression"))?,
            hash: verification.get("hash").filled_text()?.map(str::to_owned),
            mode: mode(&entry.get("mode"))?,
            user: Account::read(&entry.get("user"))?,
            group: Account::read(&entry.get("group"))?,
        })
    }

    pub(super) fn merge(&mut self, path: &str, later: Self) -> Result<(), String> {
        self.given_by.extend(later.given_by);
        if later.source.is_some() {
            // It was the hash of the earlier source.
            self.hash = None;
        } else if self.is_gzip && !later.is_gzip && !self.source().is_empty() {
            // Compression is never inherited, so the host would get the packed bytes.
            let fault = format!("file {path} inherits a packed source; repeat `compression: gzip` in the last config");
            return Err(blame(&self.given_by, &fault));
        }
        self.is_gzip = later.is_gzip;
        override_with(&mut self.source, later.source);
        override_with(&mut self.hash, later.hash);
        override_with(&mut self.mode, later.mode);
        self.user.merge(later.user);
        self.group.merge(later.group);
        Ok(())
    }

    pub fn source(&self) -> &str {
        self.source.as_deref().unwrap_or_default()
    }

    pub fn mode(&self) -> u32 {
        self.mode.unwrap_or(Self::DEFAULT_MODE)
    }

    pub(super) fn to_json(&self, path: &str) -> Value {
        let contents = match self.source() {
            "" => json!({"source": "data:,"}),
            source => without_nulls(json!({"source": source, "compression": self.is_gzip.then_some("gzip")})),
        };
        let [user, group] = [&self.user, &self.group].map(|account| match account.owner() {
            Owner::Id(id) => json!({"id": id}),
            Owner::Name(name) => json!({"name": name}),
        });
        json!({"contents": contents, "group": group, "mode": self.mode(), "overwrite": true, "path": path, "user": user})
    }
}

impl Account {
    fn read(field: &Field) -> Result<Self, String> {
        field.only(&["id", "name"])?;
        let (id, name) = (field.get("id"), field.get("name"));
        // To chown, it means "leave as it is".
        if id.number()? == Some(u32::MAX) {
            return Err(id.fault("is no id; give a smaller one"));
        }
        let name = if name.is_blank() { None } else { Some(names::account(&name)?.to_owned()) };
        Ok(Self { id: id.number()?, name })
    }

    fn merge(&mut self, later: Self) {
        override_with(&mut self.id, later.id);
        override_with(&mut self.name, later.name);
    }

    pub fn owner(&self) -> Owner {
        match (self.id, self.name.as_deref()) {
            (Some(id), _) => Owner::Id(id),
            (None, None | Some("root")) => Owner::Id(0),
            (None, Some(name)) => Owner::Name(name.to_owned()),
        }
    }
}

fn refuse_unsupported(entry: &Field, version: Ignition) -> Result<(), String> {
    let filesystem = entry.get("filesystem");
    match version {
        Ignition::Two => entry.only(&[&FIELDS[..], &["filesystem"]].concat())?,
        Ignition::Three => entry.only(&FIELDS)?,
    }
    if filesystem.filled_text()?.is_some_and(|name| name != "root") {
        return Err(filesystem.fault("is not supported; give root"));
    }
    if entry.value["append"] != false {
        entry.without(&["append"], "give the whole file as its contents")?;
    }
    match entry.get("overwrite").switch()? {
        Some(false) => Err(entry.get("overwrite").fault("cannot be false, as the file is always replaced; remove it")),
        _ => Ok(()),
    }
}

fn source(field: &Field, version: Ignition) -> Result<Option<String>, String> {
    match field.text()? {
        // Ignition 2 cannot tell an empty one from none.
        Some("") if version == Ignition::Two => Ok(None),
        Some(url) if !url.is_empty() => check_url(url).map(|()| Some(url.to_owned())).map_err(|it| field.fault(it)),
        other => Ok(other.map(str::to_owned)),
    }
}

fn is_gzip(field: &Field) -> Result<bool, String> {
    match field.filled_text()? {
        None => Ok(false),
        Some("gzip") => Ok(true),
        Some(_) => Err(field.fault("is not supported; give gzip, or leave it out")),
    }
}

fn mode(field: &Field) -> Result<Option<u32>, String> {
    match field.number()? {
        Some(mode) if mode > 0o777 => {
            Err(field.fault(format!("is {mode}, which is 0{mode:o} and above 0777; for rw-r--r-- give 420 or 0644")))
        }
        mode => Ok(mode),
    }
}
