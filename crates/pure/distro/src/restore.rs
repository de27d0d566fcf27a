//! From a snapshot and the hosts' parts to the phases of a restore.
//!
//! ```text
//! stage ─► [kubelets] ─► stop ─► [old-programs] ─► swap ─► start-etcd ─► start ─► join ─► [agents]
//! ```
//!
//! Those in brackets are a rollback's. Nothing is disturbed before the first is through on every host, and no
//! member starts on the new data before all have left the old.

use std::time::Duration;

use refit_model::{
    Digest, Format, Snapshot, Version,
    backup::DatastoreKind,
    etcd::{EtcdEndpoint, SnapshotSummary},
    goal::{Goal, Release},
    procedure::{ApiEndpoint, Phase, Procedure, Request, STOP},
    step::{Images, Op, Tool},
};

use crate::{etcd_host::EtcdHost, kubeadm::ETCD_MANIFEST, releases::bumps_revision, rollback};

/// The same for every restore, so that one which has failed leaves nothing for long.
const STAGED: &str = "refit-staged";

/// One unit on one host, and what goes with it.
#[derive(Clone, Debug)]
pub struct Part {
    pub host: String,
    pub unit: String,
    /// Programs that run on without the unit, by name and port, in the order in which they are ended.
    pub outlivers: Vec<(String, u16)>,
    /// It comes up only once another server has.
    pub awaits_servers: bool,
    /// The name or the address that it finds that server at, and its own.
    pub joins: Option<String>,
    pub addresses: Vec<String>,
    pub api_server: Option<(String, u16)>,
    /// The file with the certificate that the cluster publishes as its authority.
    pub authority: Option<String>,
    pub data: Option<Data>,
}

#[derive(Clone, Debug)]
pub enum Data {
    Member(Box<EtcdHost>),
    Embedded(Embedded),
}

/// The datastore of a k3s or RKE2 server.
#[derive(Clone, Debug)]
pub struct Embedded {
    pub db: String,
    pub program: String,
    pub member: EtcdEndpoint,
    /// What `db` holds now, which may be neither.
    pub has_member: bool,
    pub has_sqlite: bool,
}

pub struct Restore<'a> {
    pub id: String,
    pub request: Request,
    pub datastore: DatastoreKind,
    pub snapshot: Digest,
    pub summary: &'a SnapshotSummary,
    /// By how much to raise the revision, where that can be done.
    pub bump: i64,
    pub servers: Vec<Part>,
    /// The names and addresses of the fenced hosts.
    pub gone: Vec<String>,
    pub with_etcd: Option<&'a Release>,
    pub rollback: Option<Rollback<'a>>,
    /// For a unit to come up.
    pub patience: Duration,
}

pub struct Rollback<'a> {
    pub goal: &'a Goal,
    pub snapshot: &'a Snapshot,
    pub workers: Vec<Part>,
}

/// What becomes of one part's data.
#[derive(Default)]
struct Change {
    stage: Vec<Op>,
    swap: Vec<Op>,
    set_aside: Option<String>,
    member: Option<EtcdEndpoint>,
    is_bumped: bool,
}

impl Part {
    pub(crate) fn new(host: &str, unit: &str) -> Self {
        let (host, unit) = (host.to_owned(), unit.to_owned());
        Self {
            host,
            unit,
            outlivers: Vec::new(),
            awaits_servers: false,
            joins: None,
            addresses: Vec::new(),
            api_server: None,
            authority: None,
            data: None,
        }
    }

    pub fn member(&self) -> Option<&EtcdHost> {
        if let Some(Data::Member(member)) = &self.data { Some(member) } else { None }
    }

    pub fn data_folder(&self) -> Option<String> {
        match self.data.as_ref()? {
            Data::Member(member) => member.data.clone().ok(),
            Data::Embedded(embedded) => Some(embedded.db.clone()),
        }
    }

    fn stop(&self) -> Vec<Op> {
        let ends = self.outlivers.iter().map(|(name, port)| Op::EndProgram { name: name.clone(), port: *port });
        std::iter::once(Op::StopUnit { unit: self.unit.clone() }).chain(ends).collect()
    }

    pub fn start(&self, patience: Duration) -> Vec<Op> {
        let restart = Op::RestartUnit { unit: self.unit.clone(), within_seconds: patience.as_secs() };
        vec![Op::ReleaseUnit { unit: self.unit.clone() }, restart]
    }
}

impl Restore<'_> {
    pub fn plan(mut self) -> Result<Procedure, String> {
        self.take_old_images();
        let first = self.first_server()?;
        let change =
            |part| self.change(part, first).map_err(|reason| format!("cannot restore {}: {reason}", part.host));
        let changes: Vec<_> = self.servers.iter().map(change).collect::<Result<_, _>>()?;
        let changed = || self.servers.iter().zip(&changes).map(|(part, change)| (part.host.clone(), change));
        let is_bumped = changes.iter().filter(|change| change.set_aside.is_some()).all(|change| change.is_bumped);
        let api_servers = self.servers.iter().filter_map(|part| {
            let version = self.rollback.as_ref().map(|rollback| rollback.old_api_server(&part.host));
            part.api_server.clone().map(|(address, port)| (part.host.clone(), ApiEndpoint { address, port, version }))
        });
        Ok(Procedure {
            format: Format,
            epoch: 0,
            addresses: Default::default(),
            phases: self.phases(&changes, first),
            members: changed().filter_map(|(host, change)| Some((host, change.member.clone()?))).collect(),
            api_servers: api_servers.collect(),
            revision: is_bumped.then(|| self.summary.revision.saturating_add(self.bump)),
            set_aside: changed().filter_map(|(host, change)| Some((host, change.set_aside.clone()?))).collect(),
            rollback: self.rollback.as_ref().map(|rollback| rollback.goal.clone()),
            id: self.id.clone(),
            request: self.request.clone(),
        })
    }

    fn phases(&self, changes: &[Change], first: Option<&str>) -> Vec<Phase> {
        let phase = |name, parts: &mut dyn Iterator<Item = &Part>, ops: &dyn Fn(&Part) -> Vec<Op>| {
            Phase::new(&self.id, name, parts.map(|part| (&*part.host, ops(part))))
        };
        let changed = || self.servers.iter().zip(changes);
        let start = |part: &Part| part.start(self.patience);
        let is_own_unit = |part: &&Part| part.member().is_some_and(EtcdHost::is_a_unit);
        let joins = |part: &&Part| part.awaits_servers && Some(&*part.host) != first;
        let mut joiners: Vec<_> = self.servers.iter().filter(joins).collect();
        joiners.sort_by_key(|part| part.data.is_none());

        let workers = || self.rollback.iter().flat_map(|rollback| &rollback.workers);
        let undo =
            |part: &Part, restarts| self.rollback.as_ref().map(|it| it.undo(&part.host, restarts)).unwrap_or_default();
        // An undo may boot an older system, which knows nothing of the stop.
        let undo_stopped = |part: &Part| {
            Some(undo(part, false)).filter(|ops| !ops.is_empty()).map(|ops| [part.stop(), ops, part.stop()].concat())
        };
        let undo_worker =
            |part: &Part| if part.awaits_servers { undo_stopped(part).unwrap_or_default() } else { undo(part, true) };
        let reboots = |mut parts: std::slice::Iter<'_, Part>| {
            parts.any(|part| self.rollback.as_ref().is_some_and(|it| it.reboots(&part.host)))
        };
        let mut nodes = self.servers.iter().filter(|part| !is_own_unit(part));

        let phases = [
            Phase::new(&self.id, "stage", changed().map(|(part, change)| (&*part.host, change.stage.clone()))),
            phase("kubelets", &mut workers(), &undo_worker)
                .in_turn(self.rollback.as_ref().is_some_and(|it| reboots(it.workers.iter()))),
            phase(STOP, &mut self.servers.iter(), &Part::stop),
            phase("old-programs", &mut nodes, &|part| undo_stopped(part).unwrap_or_default())
                .in_turn(reboots(self.servers.iter())),
            // Stops once more, in case a person has started something since an interruption.
            Phase::new(
                &self.id,
                "swap",
                changed().map(|(part, change)| (&*part.host, [part.stop(), change.swap.clone()].concat())),
            ),
            phase("start-etcd", &mut self.servers.iter().filter(is_own_unit), &start),
            phase("start", &mut self.servers.iter().filter(|part| !is_own_unit(part) && !joins(part)), &start),
            phase("join", &mut joiners.into_iter(), &start).in_turn(true),
            phase("agents", &mut workers().filter(|part| part.awaits_servers), &start),
        ];
        phases.into_iter().filter(|phase| !phase.steps.is_empty()).collect()
    }

    /// The data must suit the etcd that the old manifests start.
    fn take_old_images(&mut self) {
        let undone = self.rollback.as_ref().and_then(|rollback| rollback.goal.undoes.as_ref());
        for part in &mut self.servers {
            let image = undone.and_then(|undone| undone.hosts.get(&part.host)?.images.get(ETCD_MANIFEST));
            if let (Some(Data::Member(member)), Some(image)) = (&mut part.data, image) {
                **member = member.clone().with_image(image);
            }
        }
    }

    /// The k3s or RKE2 server that is reset. One that is told to join no other would found a new, empty cluster once
    /// its data is gone, so it must be that one.
    fn first_server(&self) -> Result<Option<&str>, String> {
        let embedded: Vec<_> =
            self.servers.iter().filter(|part| matches!(part.data, Some(Data::Embedded(_)))).collect();
        if self.servers.iter().all(|part| part.data.is_none()) {
            return Err("no host is left that holds the datastore".to_owned());
        }
        match embedded.iter().filter(|part| !part.awaits_servers).collect::<Vec<_>>()[..] {
            [] => {
                let is_joined = |part: &Part| {
                    self.servers
                        .iter()
                        .flat_map(|it| &it.joins)
                        .any(|at| *at == part.host || part.addresses.contains(at))
                };
                Ok(embedded
                    .into_iter()
                    .min_by_key(|part| (!self.joins_in_vain(part), !is_joined(part)))
                    .map(|part| &*part.host))
            }
            [founder] => Ok(Some(&founder.host)),
            [one, other, ..] => Err(format!(
                "neither {} nor {} has a `server` to join, so one of them would found a new cluster; give all but one that setting",
                one.host, other.host
            )),
        }
    }

    fn joins_in_vain(&self, part: &Part) -> bool {
        part.joins.as_ref().is_some_and(|at| self.gone.contains(at))
    }

    fn change(&self, part: &Part, first: Option<&str>) -> Result<Change, String> {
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

impl Rollback<'_> {
    fn undo(&self, host: &str, restarts: bool) -> Vec<Op> {
        let found = || {
            let undone = self.goal.undoes.as_ref()?;
            Some(rollback::undo(
                &rollback::standing(&undone.goal, self.snapshot.host(host)?),
                undone.hosts.get(host)?,
                restarts,
            ))
        };
        found().unwrap_or_default()
    }

    fn reboots(&self, host: &str) -> bool {
        let found = self.goal.undoes.as_ref().zip(self.snapshot.host(host));
        found.is_some_and(|(undone, host)| rollback::standing(&undone.goal, host).iter().any(|it| it.step.reboots()))
    }

    fn old_api_server(&self, host: &str) -> Version {
        let recorded = self.goal.undoes.as_ref().and_then(|undone| undone.hosts.get(host)?.api_server.clone());
        recorded.unwrap_or_else(|| self.goal.target().clone())
    }
}
