//! Giving back the room that compaction has freed, a member at a time, and ending a NOSPACE alarm.

use std::time::Duration;

use refit_engine::ask_members;
use refit_model::etcd::{Endpoints, EtcdView};
use serde::Serialize;
use tokio::time::{Instant, sleep};

use crate::{EtcdClient, wire::NO_SPACE};

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Defragmented {
    pub member: String,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

/// A member serves nothing meanwhile, so all must be well, but for the alarm that this is to end.
pub fn obstacles_to_defragmenting(etcd: &EtcdView) -> Vec<String> {
    let mut etcd = etcd.clone();
    etcd.0.values_mut().flatten().for_each(|member| member.alarms.retain(|alarm| alarm != NO_SPACE));
    etcd.problems()
}

impl EtcdClient {
    /// Long. `patience` is for each member. Returns whether there was an alarm to clear.
    pub async fn defragment(
        &self,
        members: &Endpoints,
        patience: Duration,
        mut report: impl FnMut(Defragmented),
    ) -> Result<bool, String> {
        let mut etcd = self.once_well(members, Duration::ZERO).await?;
        let connect = async |name: &str| self.connect(&members.get(name).ok_or("it is gone")?.clone()?).await;
        let full = etcd.answers().find(|(_, member)| !member.alarms.is_empty());
        let was_full = full.is_some();
        if let Some((name, member)) = full {
            // The API server's own compaction begins with a write, which the alarm refuses.
            connect(name).await?.compact(member.revision, patience).await?;
        }

        let mut done: Vec<u64> = Vec::new();
        // The leader may change on the way, and one member may answer at two addresses.
        while let Some((name, member)) = etcd.followers_first().into_iter().find(|(_, it)| !done.contains(&it.id)) {
            let (name, member) = (name.to_owned(), member.clone());
            connect(&name).await?.defragment(patience).await.map_err(|error| format!("etcd on {name}: {error}"))?;
            done.push(member.id);
            etcd = self.once_well(members, patience).await?;
            let now = etcd.answers().find(|(_, it)| it.id == member.id).map_or(member.db_bytes, |(_, it)| it.db_bytes);
            report(Defragmented { member: name, bytes_before: member.db_bytes, bytes_after: now });
        }

        for name in members.keys().filter(|_| was_full) {
            let connection = connect(name).await?;
            for alarm in connection.alarms().await?.alarms.iter().filter(|it| it.name().as_deref() == Some(NO_SPACE)) {
                connection.disarm(alarm).await?;
            }
            connection.try_writing().await.map_err(|error| {
                format!("etcd on {name} is still full ({error}); delete keys, or raise --quota-backend-bytes")
            })?;
        }
        Ok(was_full)
    }

    async fn once_well(&self, members: &Endpoints, patience: Duration) -> Result<EtcdView, String> {
        let deadline = Instant::now() + patience;
        loop {
            let etcd = ask_members(self, members).await;
            match obstacles_to_defragmenting(&etcd) {
                problems if problems.is_empty() => return Ok(etcd),
                problems if Instant::now() >= deadline => return Err(problems.join("; ")),
                _ => sleep(LOOK_EVERY).await,
            }
        }
    }
}
