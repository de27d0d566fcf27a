//! The part of refit that runs on a node. It knows files, packages, snapshots, programs, units, images and
//! configurations, and no distribution.
//!
//! ```text
//! receive ──► blobs/<digest> ─────┐
//! serve   ──► journal.json ◄──► Runner ──► the node's files (old ones to kept/), packages, programs and units
//! ```
//!
//! All of it is synchronous, and reaches the machine only through [`Disk`] and [`System`]. So the simulator runs this
//! very code, on a disk that loses what was not synced.

mod blobs;
mod configure;
mod disk;
mod durable;
mod edit;
mod enter;
pub mod entry;
mod error;
mod etcd;
mod expect;
mod install;
mod journal;
mod kept;
#[cfg(target_os = "linux")]
pub mod linux;
mod next_boot;
mod obstacles;
mod operation;
mod order;
mod os;
mod packages;
mod place;
mod reboot;
mod refresh;
mod rehearse;
mod repository;
mod restart;
mod reversal;
mod runner;
mod scratch;
mod snapshots;
mod stage;
mod switch;
mod system;
mod tidy;
mod trial;
mod undo;
mod wait;

use std::path::PathBuf;

pub use disk::{Attributes, Disk, Kind};
pub use enter::enter;
pub use error::Error;
pub use next_boot::NextBoot;
pub use os::{Account, Deployments, Keys, LoadedUnit, Loader, Os, UnitCommand, UnitFile};
pub use packages::{Packages, Wanted};
use refit_model::{
    request::{Reply, Request},
    text::chain,
};
pub use repository::Repository;
pub use runner::{Advance, Runner};
pub use snapshots::{Boot, Snapshots};
pub use system::{Contained, System, UnitStatus};

pub struct Host<D, S> {
    pub disk: D,
    pub system: S,
    /// On a node, [`refit_model::host::STATE_DIR`].
    pub state_dir: PathBuf,
}

impl<D: Disk, S: System> Host<D, S> {
    pub fn serve(&self, request: Request) -> Reply {
        let reply = self.prepare_state_dir().and_then(|()| match request {
            Request::Missing { blobs } => Ok(Reply::Missing { blobs: self.missing_blobs(blobs) }),
            Request::Stage { steps } => self.stage(&steps).map(|()| Reply::Done),
            Request::Start(order) => self.start(order),
            Request::Try(trial) => self.try_out(&trial).map(Reply::Tried),
            Request::Rehearse(rehearsal) => Ok(Reply::Rehearsed(self.rehearse(&rehearsal))),
            Request::Audit => self.audit().map(Reply::Audited),
            Request::Tidy { blobs, steps } => self.tidy(&blobs, &steps).map(|()| Reply::Done),
        });
        reply.unwrap_or_else(|error| Reply::Failed { error: chain(&error) })
    }

    /// Brings the active step, if there is one, to its outcome. A step that fails is an outcome and no error.
    pub fn resume(&self) -> Result<(), Error> {
        let mut runner = Runner::new(self)?;
        while runner.advance(self)? == Advance::Moved {}
        Ok(())
    }

    fn prepare_state_dir(&self) -> Result<(), Error> {
        durable::create_folder(&self.disk, &self.state_dir)
    }
}
