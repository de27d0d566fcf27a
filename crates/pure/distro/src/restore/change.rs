//! What becomes of one part's data.

use refit_model::{
    Version,
    backup::DatastoreKind,
    etcd::EtcdEndpoint,
    step::{Images, Op, Tool},
};

use super::{Data, Embedded, Part, Restore};
use crate::{etcd_host::EtcdHost, releases::bumps_revision};

/// The same for every restore, so that one which has failed leaves nothing for long.
const STAGED: &str = "refit-staged";

#[derive(Default)]
pub(super) struct Change {
    pub stage: Vec<Op>,
    pub swap: Vec<Op>,
    pub set_aside: Option<String>,
    pub member: Option<EtcdEndpoint>,
    pub is_bumped: bool,
}

impl Restore<'_> {
    pub(super) fn change(&self, part: &Part, first: Option<&str>) -> Result<Change, String> {
        if let Some(first) = first.filter(|first| *first != part.host && self.joins_in_vain(part)) {
            return Err(format!("its `server` is a fenced host, so it could not join again; point that at {first}"));
        }
        let is_sqlite = self.datastore == DatastoreKind::Sqlite;
        match &part.data {
            None => Ok(Change::default()),
            Some(Data::Member(member)) if !is_sqlite => self.change_member(member),
            Some(Data::Embedded(_)) if self.with_etcd.is_some() => {
                Err("its etcd is built in, so --with-etcd does not apply".into())
            }
            Some(Data::Embedded(it)) if !is_sqlite && !it.has_sqlite => Ok(self.change_embedded(part, it, first)),
            Some(Data::Embedded(it)) if is_sqlite && !it.has_member => Ok(self.change_sqlite(it)),
            Some(_) if is_sqlite => Err("it runs etcd, and the backup is of SQLite".to_owned()),
            Some(_) => Err("it is kept in SQLite, and the backup is of etcd".to_owned()),
        }
    }

    fn change_member(&self, member: &EtcdHost) -> Result<Change, String> {
        let ((tool, version), data) = (member.tool(self.with_etcd)?, member.data.clone()?);
        let written_by = self.summary.cluster_version.as_ref().and_then(|version| version.parse::<Version>().ok());
        if let Some(Version { major, minor, .. }) =
            written_by.filter(|it| !(0..=1).contains(&version.minors_ahead_of(it)))
        {
            return Err(format!(
                "the backup is of etcd {major}.{minor}, and does not suit {version}; give --with-etcd {major}.{minor}"
            ));
        }
        let members = || self.servers.iter().filter_map(Part::member);
        let peers: Vec<_> =
            members().flat_map(|it| it.peer_urls.iter().map(|url| format!("{}={url}", it.name))).collect();
        let mut flags = vec![
            format!("--name={}", member.name),
            format!("--initial-advertise-peer-urls={}", member.peer_urls.join(",")),
            format!("--initial-cluster={}", peers.join(",")),
            format!("--initial-cluster-token={}", self.id),
        ];
        // On all members or on none, since they must start from the same data.
        let is_bumped = members().all(|it| it.tool(self.with_etcd).is_ok_and(|(_, version)| bumps_revision(&version)));
        if is_bumped {
            flags.extend([format!("--bump-revision={}", self.bump), "--mark-compacted".to_owned()]);
        }
        let pull = match &tool {
            Tool::InImage { image, .. } => {
                Some(Op::PullImages { images: Images::Named(vec![image.clone()]), through: None })
            }
            Tool::Installed(_) | Tool::Blob(_) => None,
        };
        let (live, folder) = (format!("{data}/member"), format!("{data}/{STAGED}"));
        let restore =
            Op::RestoreEtcd { snapshot: self.snapshot, tool, flags, folder: folder.clone(), user: member.user() };
        let install = self.with_etcd.map(|release| member.install(release)).transpose()?.unwrap_or_default();
        Ok(Change {
            stage: pull.into_iter().chain([restore]).collect(),
            swap: [install, vec![self.set_aside(&live, ""), take_over(folder, &live)]].concat(),
            set_aside: Some(self.aside(&live)),
            member: Some(member.endpoint.clone()),
            is_bumped,
        })
    }

    fn change_embedded(&self, part: &Part, embedded: &Embedded, first: Option<&str>) -> Change {
        let (db, member) = (&embedded.db, Some(embedded.member.clone()));
        let (live, path) = (format!("{db}/etcd"), format!("{db}/{STAGED}"));
        if Some(&*part.host) != first {
            return Change {
                swap: vec![self.set_aside(&live, "")],
                set_aside: Some(self.aside(&live)),
                member,
                ..Change::default()
            };
        }
        // It refuses a reset while it has a server to join, and would look for the file in S3 if it has a bucket.
        let args = ["--cluster-reset", &format!("--cluster-reset-restore-path={path}"), "--server=", "--etcd-s3=false"];
        let reset = Op::RunUnitOnce {
            unit: part.unit.clone(),
            program: embedded.program.clone(),
            args: args.map(String::from).into(),
        };
        Change {
            stage: vec![Op::PlaceFile { path: path.clone(), content: self.snapshot }],
            // RKE2 starts static pods for the reset.
            swap: [vec![reset], part.stop(), vec![Op::RemoveFile { path }]].concat(),
            set_aside: Some(format!("{db}/etcd-old-*")),
            member,
            is_bumped: false,
        }
    }

    fn change_sqlite(&self, embedded: &Embedded) -> Change {
        let (live, path) = (format!("{}/state.db", embedded.db), format!("{}/{STAGED}", embedded.db));
        let old = ["-wal", "-shm", ""].map(|ending| self.set_aside(&live, ending));
        Change {
            stage: vec![Op::PlaceFile { path: path.clone(), content: self.snapshot }],
            swap: old.into_iter().chain([take_over(path, &live)]).collect(),
            set_aside: Some(self.aside(&live)),
            ..Change::default()
        }
    }

    fn aside(&self, live: &str) -> String {
        format!("{live}.before-{}", self.id)
    }

    fn set_aside(&self, live: &str, ending: &str) -> Op {
        Op::Move { from: format!("{live}{ending}"), to: format!("{}{ending}", self.aside(live)), may_be_absent: true }
    }
}

fn take_over(staged: String, live: &str) -> Op {
    Op::Move { from: staged, to: live.to_owned(), may_be_absent: false }
}
