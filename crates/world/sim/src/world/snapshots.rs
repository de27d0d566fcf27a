//! An immutable host's snapshots. Only a reboot that refit asks for switches them.

use std::{path::Path, time::Duration};

use refit_host::{Attributes, Boot, Disk, Error, Repository, Snapshots, System, Wanted};

use super::{
    World,
    system::{OUTAGE, SHUTDOWN, SimulatedSystem},
};

const CREATION: Duration = Duration::from_secs(20);
/// Holds the running snapshot's name, and the number of switches so far.
const BOOT: &str = "/.snapshots/boot";
const ORIGINAL: &str = "original";

impl Snapshots for SimulatedSystem<'_> {
    fn boot(&self) -> Result<Boot, Error> {
        let (running, switches) = self.world.borrow().snapshot_boot(self.host);
        Ok(Boot { id: switches.to_string(), running, pending: None })
    }

    fn runs(&self, wanted: Wanted) -> Result<bool, Error> {
        Ok(self.boot()?.running == name_for(wanted))
    }

    fn download(&self, _: Wanted, _: &Path) -> Result<(), Error> {
        Ok(())
    }

    fn create(&self, wanted: Wanted, _: &Path, _: &Path, _: Duration) -> Result<String, Error> {
        self.pause(CREATION);
        Ok(name_for(wanted))
    }

    fn discard(&self, _: Wanted) -> Result<(), Error> {
        Ok(())
    }

    fn reboot_into(&self, snapshot: &str) -> Result<(), Error> {
        let snapshot = snapshot.to_owned();
        self.world.borrow_mut().unless_rebooted(self.host, self.spent() + SHUTDOWN, move |world, host| {
            world.switch_snapshot(host, &snapshot);
            world.cut_power(host, OUTAGE);
        });
        Ok(())
    }

    fn settle(&self, _: Wanted, _: &Path, _: &Path) -> Result<Option<Repository>, Error> {
        Ok(None)
    }
}

impl World {
    fn snapshot_boot(&self, host: &str) -> (String, u32) {
        let stored = self.machines.get(host).and_then(|machine| machine.disk.read(Path::new(BOOT)).ok());
        stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or((ORIGINAL.to_owned(), 0))
    }

    fn switch_snapshot(&mut self, host: &str, snapshot: &str) {
        let mut words = snapshot.split(' ');
        let originals = Path::new("/.snapshots").join(ORIGINAL);
        match words.next().and_then(|version| version.parse().ok()) {
            Some(version) => {
                let names: Vec<String> = words.map(str::to_owned).collect();
                self.install_packages(host, Wanted { names: &names, version: &version }, &originals);
            }
            None => self.revert_packages(host, &originals),
        }
        let boot = serde_json::to_vec(&(snapshot, self.snapshot_boot(host).1 + 1)).unwrap_or_default();
        if let Some(machine) = self.machines.get(host) {
            machine.disk.install(BOOT, &boot, Attributes::default());
        }
    }
}

/// The name says all that is in it.
fn name_for(wanted: Wanted) -> String {
    format!("{} {}", wanted.version, wanted.names.join(" "))
}
