//! The SSH keys and the password of the user core.

use refit_model::{
    Digest,
    machine::{CORE_USER, Configuration},
};
use serde::{Deserialize, Serialize};

use super::{Before, Contents, changes::Changes, files::Found, record::Originals};
use crate::{Account, Attributes, Disk, Error, Host, Keys, Os, System};

#[derive(Clone, Serialize, Deserialize)]
pub struct FoundKeys {
    pub file: Found,
    folders: usize,
}

impl<D: Disk, S: System> Host<D, S> {
    /// `None` if nothing of it changes, or if it is gone and only had to be put back.
    pub(super) fn core_for(&self, changes: &Changes, to: &Configuration) -> Result<Option<Account>, Error> {
        if !changes.ssh_keys && !changes.password_hash {
            return Ok(None);
        }
        match self.system.os().user(CORE_USER)? {
            None if to.ssh_keys.or(to.password_hash).is_some() => Err(Error::NoCoreUser),
            found => Ok(found),
        }
    }

    pub(super) fn keep_keys(&self, core: &Account, contents: &Contents<D>) -> Result<FoundKeys, Error> {
        let Keys { file, folders } = self.system.os().keys(core)?;
        let file = match file {
            Some((content, attributes)) => Found::File { content: contents.add(&content)?, attributes },
            None => Found::Absent,
        };
        Ok(FoundKeys { file, folders })
    }

    /// For when the files are written, among which sshd's own settings may be.
    pub(super) fn configure_account(
        &self,
        before: &Before,
        to: &Configuration,
        originals: &Originals,
        contents: &Contents<D>,
    ) -> Result<(), Error> {
        let os = self.system.os();
        if let Some(keys) = to.ssh_keys.filter(|_| before.keys.is_some()) {
            let core = self.core()?;
            os.require_sshd_reads_keys(&core)?;
            let attributes = Attributes { owner: core.id, group: core.group, mode: Keys::MODE, extended: Vec::new() };
            let file = Some((self.blob_contents().read(keys)?, attributes));
            os.set_keys(&core, &Keys { file, folders: Keys::FOLDERS.len() })?;
        }
        if let Some(hash) = to.password_hash.filter(|_| before.password.is_some()) {
            self.set_password(&self.staged_password(hash)?)?;
        }
        let keys = originals.ssh_keys.as_ref().filter(|_| before.keys.is_some() && to.ssh_keys.is_none());
        let password = originals.password_hash.filter(|_| before.password.is_some() && to.password_hash.is_none());
        self.restore_account(keys, password, contents)
    }

    pub(super) fn restore_account(
        &self,
        keys: Option<&FoundKeys>,
        password: Option<Digest>,
        contents: &Contents<D>,
    ) -> Result<(), Error> {
        if let Some(FoundKeys { file, folders }) = keys {
            let file = match file {
                Found::File { content, attributes } => Some((contents.read(*content)?, attributes.clone())),
                Found::Absent | Found::Link(_) => None,
            };
            self.system.os().set_keys(&self.core()?, &Keys { file, folders: *folders })?;
        }
        password.map_or(Ok(()), |hash| self.set_password(&String::from_utf8_lossy(&contents.read(hash)?)))
    }

    /// A colon or a new line would reach into other fields, or other users' passwords.
    pub(super) fn staged_password(&self, hash: Digest) -> Result<String, Error> {
        let text = String::from_utf8(self.blob_contents().read(hash)?).map(|text| text.trim_end().to_owned());
        let is_hash = |text: &String| text.chars().all(|c| c.is_ascii_graphic() && c != ':');
        text.ok().filter(is_hash).ok_or(Error::NoPasswordHash)
    }

    fn set_password(&self, hash: &str) -> Result<(), Error> {
        let os = self.system.os();
        if os.password_hash(CORE_USER)? == hash { Ok(()) } else { os.set_password_hash(CORE_USER, hash) }
    }

    fn core(&self) -> Result<Account, Error> {
        self.system.os().user(CORE_USER)?.ok_or(Error::NoCoreUser)
    }
}
