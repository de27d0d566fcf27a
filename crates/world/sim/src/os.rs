//! Accounts, unit files and a boot loader, beside a [`MemoryDisk`].

use std::{
    cell::RefCell,
    io,
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use refit_host::{Account, Deployments, Disk, Error, Keys, LoadedUnit, Loader, NextBoot, Os, UnitFile};
use refit_model::{
    host::UNIT_FOLDER,
    machine::{CORE_USER, Enablement},
};

use crate::MemoryDisk;

const WANTS: &str = "/etc/systemd/system/multi-user.target.wants";
/// How the names of the units start that every host has.
const BUILT_IN: [&str; 5] = ["kubelet", "containerd", "crio", "k3s", "rke2"];

/// Its clones are the same system. Each change goes by the disk first, so that the power can go just before it.
#[derive(Clone, Default)]
pub struct MemoryOs {
    disk: MemoryDisk,
    state: Rc<RefCell<State>>,
}

#[derive(Default)]
struct State {
    password_hash: String,
    keys: Keys,
    boots: u32,
    booted: BootEntry,
    next: BootEntry,
    /// Becomes the next at a clean shutdown.
    staged: Option<BootEntry>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BootEntry {
    pub arguments: Vec<String>,
    pub image: String,
}

impl MemoryOs {
    pub fn new(disk: MemoryDisk, booted: BootEntry) -> Self {
        Self { disk, state: Rc::new(RefCell::new(State { next: booted.clone(), booted, ..State::default() })) }
    }

    pub fn boot_id(&self) -> String {
        format!("boot-{}-id", self.state.borrow().boots)
    }

    pub fn booted(&self) -> BootEntry {
        self.state.borrow().booted.clone()
    }

    pub fn shut_down(&self) {
        let state = &mut *self.state.borrow_mut();
        state.next = state.staged.take().unwrap_or_else(|| state.next.clone());
    }

    pub fn boot(&self) {
        let state = &mut *self.state.borrow_mut();
        (state.boots, state.booted, state.staged) = (state.boots + 1, state.next.clone(), None);
    }

    fn upcoming(&self) -> BootEntry {
        let state = self.state.borrow();
        state.staged.clone().unwrap_or_else(|| state.next.clone())
    }

    fn change(&self, change: impl FnOnce(&mut State)) -> Result<(), Error> {
        self.disk.sync(Path::new("/")).map_err(failed)?;
        change(&mut self.state.borrow_mut());
        Ok(())
    }
}

impl Os for MemoryOs {
    fn has_systemd(&self) -> bool {
        true
    }

    fn user(&self, name: &str) -> Result<Option<Account>, Error> {
        let home = PathBuf::from("/home").join(name);
        Ok(self.group(name)?.map(|id| Account { name: name.to_owned(), id, group: id, home }))
    }

    fn group(&self, name: &str) -> Result<Option<u32>, Error> {
        Ok([("root", 0), (CORE_USER, 1000)].into_iter().find(|(known, _)| *known == name).map(|(_, id)| id))
    }

    fn try_labelling(&self) -> Result<(), Error> {
        Ok(())
    }

    fn label(&self, _: &Path) -> Result<(), Error> {
        Ok(())
    }

    fn unit_file(&self, unit: &str) -> Result<UnitFile, Error> {
        let (file, exists) = (Path::new(UNIT_FOLDER).join(unit), |path: &Path| self.disk.kind(path).map_err(failed));
        Ok(if self.disk.link_target(&file).map_err(failed)?.is_some() {
            UnitFile::Masked
        } else if exists(&file)?.is_none() && !BUILT_IN.iter().any(|name| unit.starts_with(name)) {
            UnitFile::Absent
        } else if exists(&Path::new(WANTS).join(unit))?.is_some() {
            UnitFile::Enabled
        } else {
            UnitFile::Disabled
        })
    }

    fn companions(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    /// The presets enable everything.
    fn set_enablement(&self, unit: &str, enablement: Enablement) -> Result<(), Error> {
        let link = Path::new(WANTS).join(unit);
        match (enablement, self.unit_file(unit)?) {
            (_, UnitFile::Absent | UnitFile::Masked) => Err(Error::NoUnit(unit.to_owned())),
            (Enablement::Disabled, _) => self.disk.remove(&link).map_err(failed),
            (_, UnitFile::Enabled) => Ok(()),
            _ => {
                self.disk.create_open_folder(Path::new(WANTS)).map_err(failed)?;
                self.disk.symlink(&Path::new(UNIT_FOLDER).join(unit), &link).map_err(failed)
            }
        }
    }

    fn loaded_unit(&self, unit: &str) -> Result<Option<LoadedUnit>, Error> {
        let exists = !matches!(self.unit_file(unit)?, UnitFile::Absent | UnitFile::Masked);
        Ok(exists.then_some(LoadedUnit { can_reload: true, is_stopped: false, is_long_running: true }))
    }

    fn reload_unit_files(&self) -> Result<(), Error> {
        Ok(())
    }

    fn password_hash(&self, _: &str) -> Result<String, Error> {
        Ok(self.state.borrow().password_hash.clone())
    }

    fn set_password_hash(&self, _: &str, hash: &str) -> Result<(), Error> {
        self.change(|state| hash.clone_into(&mut state.password_hash))
    }

    fn keys(&self, _: &Account) -> Result<Keys, Error> {
        Ok(self.state.borrow().keys.clone())
    }

    fn set_keys(&self, _: &Account, keys: &Keys) -> Result<(), Error> {
        self.change(|state| state.keys.clone_from(keys))
    }

    fn try_keys(&self, _: &Account) -> Result<(), Error> {
        Ok(())
    }

    fn require_sshd_reads_keys(&self, _: &Account) -> Result<(), Error> {
        Ok(())
    }

    fn loader(&self) -> &impl Loader {
        self
    }
}

impl Loader for MemoryOs {
    fn booted_arguments(&self) -> Result<Vec<String>, Error> {
        Ok(self.booted().arguments)
    }

    fn next_arguments(&self) -> Result<Vec<String>, Error> {
        Ok(self.upcoming().arguments)
    }

    fn try_arguments(&self, _: &[String]) -> Result<(), Error> {
        Ok(())
    }

    fn booted_image(&self) -> Result<String, Error> {
        Ok(self.booted().image)
    }

    fn deployments(&self) -> Result<Option<Deployments>, Error> {
        let (running, upcoming) = (format!("{:?}", self.booted()), format!("{:?}", self.upcoming()));
        Ok(Some(Deployments { pending: (upcoming != running).then_some(upcoming), running }))
    }

    fn download(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }

    fn prepare(&self, next: &NextBoot, _: Duration) -> Result<bool, Error> {
        let mut entry = self.upcoming();
        let replaced = next.among(entry.arguments.clone());
        entry.arguments.retain(|argument| !replaced.contains(argument));
        entry.arguments.extend(next.arguments.clone());
        entry.image = next.image.clone().unwrap_or(entry.image);
        if entry == self.upcoming() {
            return Ok(false);
        }
        self.change(|state| state.staged = Some(entry)).map(|()| true)
    }

    fn take_back(&self, before: &NextBoot, _: Option<&str>) -> Result<(), Error> {
        self.prepare(before, Duration::ZERO).map(drop)
    }
}

fn failed(error: io::Error) -> Error {
    Error::Runtime(error.to_string())
}
