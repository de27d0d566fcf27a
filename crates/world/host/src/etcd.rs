//! Making a member's data from a snapshot. etcd's own tool does it, since the format is each release's own.

use std::{path::Path, time::Duration};

use refit_model::{Digest, step::Tool};

use crate::{Attributes, Contained, Disk, Error, Host, Kind, System, durable, error::During};

/// Before 3.4 etcdctl speaks the older protocol unless it is told.
const API: &str = "ETCDCTL_API=3";

impl<D: Disk, S: System> Host<D, S> {
    /// Creates the folder that is to hold `folder`, if it has been lost.
    pub(crate) fn prepare_data_folder(
        &self,
        folder: &Path,
        user: Option<&str>,
        timeout: Duration,
    ) -> Result<(), Error> {
        let data = durable::folder_of(folder);
        if durable::exists(&self.disk, data)? {
            return Ok(());
        }
        // Under another name until it has its owner.
        let draft = durable::draft_of(data);
        durable::publish(&self.disk, &draft, data, || {
            self.disk.create_folder(&draft).during("create", data)?;
            let chown = |user| ["chown", "--", &format!("{user}:"), &draft.display().to_string()].map(String::from);
            user.map_or(Ok(()), |user| self.system.run(&chown(user), timeout))
        })
    }

    pub(crate) fn restore_etcd(
        &self,
        snapshot: Digest,
        tool: &Tool,
        flags: &[String],
        folder: &Path,
        timeout: Duration,
    ) -> Result<(), Error> {
        let (blob, data) = (self.blob(snapshot), durable::folder_of(folder));
        let draft = durable::draft_of(folder);
        let argv = |program: String| {
            let (blob, folder) = (blob.display().to_string(), format!("--data-dir={}", draft.display()));
            [&[program, "snapshot".to_owned(), "restore".to_owned(), blob, folder], flags].concat()
        };
        let run = |program| self.system.run(&[vec!["env".to_owned(), API.to_owned()], argv(program)].concat(), timeout);
        [folder, &draft].into_iter().try_for_each(|earlier| durable::remove(&self.disk, earlier))?;
        let restored = match tool {
            Tool::Installed(path) => run(path.clone()),
            Tool::Blob(digest) => run(self.blob(*digest).display().to_string()),
            Tool::InImage { image, name } => {
                let run = Contained { argv: &argv(name.clone()), variable: API, shared: [&blob, data] };
                self.system.run_in_image(image, &run, timeout)
            }
        };
        let taken = restored.and_then(|()| {
            let member = draft.join("member");
            self.hand_over(&member, &self.disk.attributes(data).during("inspect", data)?)?;
            durable::rename_once(&self.disk, &member, folder, false)
        });
        // Also after a failure, since the member still runs and may need the room.
        taken.and(durable::remove(&self.disk, &draft))
    }

    /// Gives all that is at `path` that owner and group, and syncs it.
    fn hand_over(&self, path: &Path, like: &Attributes) -> Result<(), Error> {
        if self.disk.kind(path).during("inspect", path)? == Some(Kind::Folder) {
            self.disk.list(path).during("list", path)?.iter().try_for_each(|entry| self.hand_over(entry, like))?;
        }
        let own = self.disk.attributes(path).during("inspect", path)?;
        let handed = Attributes { owner: like.owner, group: like.group, ..own };
        self.disk.set_attributes(path, &handed).during("set the owner of", path)?;
        self.disk.sync(path).during("sync", path)
    }
}
