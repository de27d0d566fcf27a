//! What the `refit etcd` commands show.

use std::path::PathBuf;

use refit_model::{
    Format, Version,
    backup::{Backup, DatastoreKind},
    etcd::{EtcdView, SnapshotSummary},
    text::{counted, size},
};
use refit_store::Verified;
use serde::Serialize;

use super::page::{BAD, GOOD, Page, Render};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Members {
    format: Format<1>,
    pub healthy: bool,
    pub voters: usize,
    members: Vec<Member>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Member {
    host: String,
    healthy: bool,
    #[serde(flatten)]
    answer: Option<Answer>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    /// In hex, as etcdctl takes it.
    id: String,
    version: Version,
    leader: bool,
    revision: i64,
    db_bytes: u64,
    db_bytes_in_use: Option<u64>,
    alarms: Vec<String>,
}

impl Members {
    pub fn of(etcd: &EtcdView) -> Self {
        let members = etcd.0.iter().map(|(host, status)| Member {
            host: host.clone(),
            healthy: etcd.member_problem(host).is_none(),
            answer: status.as_ref().ok().map(|status| Answer {
                id: format!("{:x}", status.id),
                version: status.version.clone(),
                leader: status.is_leader(),
                revision: status.revision,
                db_bytes: status.db_bytes,
                db_bytes_in_use: status.db_bytes_in_use,
                alarms: status.alarms.clone(),
            }),
        });
        let problems = etcd.problems();
        Self {
            format: Format,
            healthy: problems.is_empty(),
            voters: etcd.voters().len(),
            members: members.collect(),
            problems,
        }
    }
}

impl Render for Members {
    fn render(&self, page: &mut Page) {
        let rows = self.members.iter().map(|Member { host, healthy, answer }| {
            let cell = |of: fn(&Answer) -> String| answer.as_ref().map_or("-".to_owned(), of);
            [
                host.clone(),
                cell(|answer| answer.id.clone()),
                cell(|answer| answer.version.to_string()),
                cell(|answer| if answer.leader { "leader" } else { "follower" }.to_owned()),
                cell(|answer| answer.revision.to_string()),
                cell(|answer| size(answer.db_bytes)),
                cell(|answer| answer.db_bytes_in_use.map_or("-".to_owned(), size)),
                if *healthy { "healthy" } else { "unhealthy" }.to_owned(),
            ]
        });
        page.table(["HOST", "ID", "VERSION", "ROLE", "REVISION", "SIZE", "IN USE", "HEALTH"], rows).end();
        for problem in &self.problems {
            page.styled(BAD, "Unhealthy:").line(format!(" {problem}"));
        }
        if self.healthy {
            let spare = self.voters.saturating_sub(1) / 2;
            page.styled(GOOD, "Healthy:")
                .line(format!(" {}, of which {spare} may be down.", counted(self.voters, "voter")));
        }
    }
}

#[derive(Serialize)]
pub struct Saved {
    format: Format<1>,
    path: PathBuf,
    backup: Backup,
}

impl Saved {
    pub fn new(path: PathBuf, backup: Backup) -> Self {
        Self { format: Format, path, backup }
    }
}

impl Render for Saved {
    fn render(&self, page: &mut Page) {
        page.styled(GOOD, "Saved and verified").line(format!(" {}", self.path.display()));
        self.backup.render(page);
    }
}

impl Render for Verified {
    fn render(&self, page: &mut Page) {
        match &self.manifest {
            Some(manifest) => {
                let files = counted(manifest.files.len(), "file");
                let rest = if self.digests_only {
                    "; they are encrypted, and with --identity their content is checked too"
                } else {
                    ", and their structure"
                };
                page.styled(GOOD, "Verified:").line(format!(" the digests of {files}{rest}"));
                manifest.cluster.render(page);
                manifest.backup.render(page);
            }
            None => {
                page.styled(GOOD, "Verified:").line(" the snapshot is whole");
                self.snapshot.iter().for_each(|snapshot| snapshot.render(page));
            }
        }
    }
}

impl Render for Backup {
    fn render(&self, page: &mut Page) {
        let (info, host) = (&self.info, self.info.source.as_deref().unwrap_or_default());
        let source = match (info.datastore, &info.etcd_version) {
            (DatastoreKind::Etcd, Some(version)) => format!("etcd {version} on {host}"),
            (DatastoreKind::Etcd, None) => format!("etcd on {host}"),
            (DatastoreKind::Sqlite, _) => format!("SQLite on {host}"),
            (DatastoreKind::External, _) => "the servers alone, without the external database".to_owned(),
        };
        page.field("Taken", format!("{} from {source}", info.taken_at.strftime("%F %T UTC")));
        self.snapshot.iter().for_each(|snapshot| snapshot.render(page));
    }
}

impl Render for SnapshotSummary {
    fn render(&self, page: &mut Page) {
        let Self { revision, entries, hash, bytes, .. } = self;
        let hash = hash.map(|hash| format!(", hash {hash:x}")).unwrap_or_default();
        page.field("Snapshot", format!("revision {revision}, {entries} entries, {}{hash}", size(*bytes)));
    }
}
