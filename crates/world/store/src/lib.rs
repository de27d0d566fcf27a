//! Backups and the upgrade record, kept off the cluster. `docs/backups.md` describes the formats.
//!
//! ```text
//! <destination>/<cluster>-<fingerprint>/      <state folder>/
//!     record.json                                 id
//!     <time>-<label>/                             clusters/<fingerprint>/
//!         backup.json                                 record.json
//!         etcd.db or state.db                         run.lock
//!         hosts/<host>.tar                            settings.json
//!                                                     restore.json
//!                                                 scratch/
//! ```
//!
//! A destination is a folder or a bucket. A backup for a bucket, or one that is to be encrypted, is made and verified
//! in `scratch` first, and so is one that is read from there.

mod backups;
mod bucket;
mod disk;
mod encryption;
mod error;
mod layout;
mod location;
mod manifest;
mod partial;
mod procedure;
mod prune;
mod record;
mod run_lock;
mod settings;
mod transfer;
mod upload;
mod verify;

pub use backups::Backups;
pub use encryption::{Identities, Recipients};
pub use error::StoreError;
pub use location::Location;
pub use manifest::{Manifest, StoredFile};
pub use partial::clear_own_scratch;
pub use procedure::{forget_procedure, procedure_file, remember_procedure, remembered_procedure};
pub use record::remembered;
pub use run_lock::RunLock;
pub use settings::{remember_settings, remembered_settings};
pub use transfer::{Export, Import};
pub use verify::{Opened, Verified, open};
