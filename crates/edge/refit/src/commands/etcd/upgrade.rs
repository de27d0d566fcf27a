//! `refit etcd upgrade`. It keeps no state: the members' versions say what is left to do.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Error, Result, anyhow};
use jiff::Timestamp;
use refit_distro::etcd_host::{EtcdHost, refusal_of_path, way_to};
use refit_engine::{Orders, ask_members};
use refit_model::{
    Version,
    backup::BEFORE_ETCD,
    etcd::{Endpoints, EtcdView},
    goal::Release,
    journal::StepState,
    policy::Policy,
    procedure::Phase,
    step::{Op, Step},
    text::stamped,
    version::VersionRequest,
};
use refit_remote::Ssh;

use super::{releases, take_backup};
use crate::{
    cli::{EtcdUpgradeArgs, Output},
    commands::{
        health::await_health,
        operation::{conduct, next_epoch, once_idle, orders, refusal, take_turn, tidy},
        questions::confirm,
    },
    exit::Exit,
    live::SystemClock,
    signals::Signals,
    site::Site,
    view::{
        self,
        etcd::Members,
        etcd_work::{EtcdUpgradePlan, Hop},
        operation::{Ending, Report},
    },
};

const ID_START: &str = "etcd-upgrade-";

pub async fn run(site: &Site, args: &EtcdUpgradeArgs, output: Option<Output>, signals: &mut Signals) -> Result<Exit> {
    conduct(site.identity(), output, signals, async |report| upgrade(site, args, report).await).await
}

async fn upgrade(site: &Site, args: &EtcdUpgradeArgs, report: &mut Report<EtcdUpgradePlan>) -> Result<Ending> {
    let (_lock, policy, source) = (take_turn(site).await?, args.waits.policy(), args.artifacts.source_of_etcd());
    let names = site.etcd_group();
    let journals = once_idle(site, &names, |_| true).await?;
    let found = site.etcd_hosts().await.into_iter().map(|(name, host)| match host {
        Ok(host) => Ok((name, host)),
        Err(error) => Err(refusal(format!("{name}: {error}; no member stops unless all are well"))),
    });
    let hosts: BTreeMap<_, _> = found.collect::<Result<_>>()?;
    let members: Endpoints = hosts.iter().map(|(name, host)| (name.clone(), Ok(host.endpoint.clone()))).collect();
    let etcd = ask_members(site.etcd(), &members).await;
    if let problems @ [_, ..] = &etcd.problems()[..] {
        let stalled =
            journals.iter().filter(|(name, _)| etcd.member_problem(name).is_some()).find_map(|(name, journal)| {
                let last = journal
                    .steps
                    .values()
                    .max_by_key(|entry| entry.sequence)
                    .filter(|it| it.state == StepState::Stalled)?;
                Some(format!(
                    ". The last step on {name} has stalled: {}. Mend that, and start etcd there",
                    last.error.as_ref()?
                ))
            });
        return Err(refusal(format!(
            "{}; no member stops unless all are well{}",
            problems.join("; "),
            stalled.unwrap_or_default()
        )));
    }

    let versions = || etcd.answers().map(|(_, member)| &member.version);
    let (oldest, newest) = versions().min().zip(versions().max()).ok_or_else(|| anyhow!("no member answered"))?;
    if args.to.is_before(newest) {
        return Err(downgrade(&args.to, newest));
    }
    let target = releases::resolve(&source, &args.to).await?.max(newest.clone());
    if *oldest == target {
        return Ok(Ending::NothingToDo { reason: format!("every member runs etcd {target}") });
    }
    let mut path = Vec::new();
    for request in way_to(&target, oldest).map_err(refusal)? {
        path.push(releases::resolve(&source, &request).await?);
    }
    path.push(target.clone());
    refusal_of_path(&path).map_or(Ok(()), |reason| Err(refusal(reason)))?;

    let reaches = |minor| (oldest.minor + 1..=target.minor).contains(&minor);
    if reaches(5) {
        require_no_auth(site).await?;
    }
    let drops_v2 = reaches(4);

    let id = stamped(ID_START, Timestamp::now());
    let orders = orders(site, 0, &policy);
    let mut work = Work { site, id, hosts, members, policy, orders, asks: !args.yes && io::stdin().is_terminal() };
    // A step that does nothing raises each host's epoch, so that no other refit stops a second member.
    let nothing = |name: &String| (name.clone(), Step { id: format!("{}/begin", work.id), ops: Vec::new() });
    let mut phases =
        vec![Phase { name: "begin".to_owned(), steps: names.iter().map(nothing).collect(), one_at_a_time: false }];
    let (mut releases, mut hops, mut minor) = (Vec::new(), Vec::new(), oldest);
    for version in &path {
        let release = releases::fetch(site, &source, version, work.hosts.values(), false).await?;
        let behind = behind(&etcd, version);
        let steps = behind.iter().map(|name| Ok((name.clone(), work.step(name, &release, false).map_err(refusal)?)));
        // The manifest of a static pod can be tried only against the edit that comes first.
        let is_first = releases.is_empty();
        let steps = steps.collect::<Result<Vec<_>>>()?.into_iter().map(|(name, mut step)| {
            step.ops.retain(|op| is_first || !matches!(op, Op::EditFile { .. }));
            (name, step)
        });
        phases.push(Phase { name: version.to_string(), steps: steps.collect(), one_at_a_time: true });
        hops.push(Hop { version: version.clone(), members: behind, is_one_way: version.minors_ahead_of(minor) > 0 });
        releases.push(release);
        minor = version;
    }
    report.show(EtcdUpgradePlan {
        before: Members::of(&etcd),
        hops,
        drops_v2,
        backup_folder: site.store().path_of(""),
    });
    if args.dry_run {
        return Ok(Ending::Planned);
    }
    if !args.yes && !confirm(&format!("Upgrade etcd to {target}?")).await? {
        return Ok(Ending::Declined);
    }

    work.orders.stage(&phases).await.map_err(refusal)?;
    work.orders.epoch = next_epoch(site, &names).await?;
    report.has_begun = true;
    work.orders.run_phase(&phases[0]).await.map_err(Error::msg)?;
    once_idle(site, &names, |_| true).await?;
    for release in &releases {
        if !work.move_to(release).await? {
            return Ok(Ending::Declined);
        }
    }
    tidy(site, &phases, ID_START, &[]).await;
    Ok(Ending::Completed { summary: format!("Every member runs etcd {target}.") })
}

/// Members of 3.4 and of 3.5 would judge the same request differently. Only a snapshot tells it of every etcd.
async fn require_no_auth(site: &Site) -> Result<()> {
    let look = site.begin_backup(&site.survey().await?, "present").await.map_err(refusal)?;
    if site.store().look_into(look).await.map_err(refusal)?.has_auth {
        return Err(refusal(
            "etcd cannot move to 3.5 a member at a time while its auth is on; `etcdctl auth disable` for that long",
        ));
    }
    Ok(())
}

fn downgrade(wanted: &VersionRequest, running: &Version) -> Error {
    refusal(format!(
        "{wanted} is older than the {running} that runs, and an older etcd does not start on the data of a newer one. \
         A restore can take it back, and loses every write since: `refit etcd restore BACKUP --with-etcd {wanted}`, with a \
         backup of that minor, such as the one from before the upgrade"
    ))
}

/// Followers first.
fn behind(etcd: &EtcdView, version: &Version) -> Vec<String> {
    etcd.followers_first()
        .into_iter()
        .filter(|(_, member)| member.version < *version)
        .map(|(name, _)| name.to_owned())
        .collect()
}

struct Work<'a> {
    site: &'a Site,
    id: String,
    hosts: BTreeMap<String, EtcdHost>,
    members: Endpoints,
    policy: Policy,
    orders: Orders<'a, Ssh, SystemClock>,
    /// Before each point of no return.
    asks: bool,
}

impl Work<'_> {
    /// Returns false if a person has declined.
    async fn move_to(&mut self, release: &Release) -> Result<bool> {
        let version = &release.version;
        // An edit names the image that is there now.
        self.hosts.extend(self.site.etcd_hosts().await.into_iter().filter_map(|(name, host)| Some((name, host.ok()?))));
        let backup = self.back_up(&self.healthy(None).await?, version).await?;
        // A backup takes time, and needs only one member.
        let mut etcd = self.healthy(None).await?;
        // The leader is looked up anew each time.
        while let [name, rest @ ..] = &behind(&etcd, version)[..] {
            let is_older_minor = |name: &String| {
                etcd.answers().any(|(it, member)| it == name && version.minors_ahead_of(&member.version) > 0)
            };
            let is_final = is_older_minor(name) && !rest.iter().any(is_older_minor);
            if is_final {
                view::warning(&format!(
                    "point of no return: {name} is the last member before v{}.{}. Once it starts, the only way back is to restore {}",
                    version.major,
                    version.minor,
                    backup.display()
                ));
                if self.asks && !confirm("Go on?").await? {
                    return Ok(false);
                }
                self.healthy(None).await?;
            }
            let step = self.step(name, release, is_final).map_err(Error::msg)?;
            self.orders.run(name, &step).await.map_err(Error::msg)?;
            etcd = match self.healthy(Some((name, version))).await {
                Err(error) if !is_final => return Err(self.take_back(name, &step, error).await),
                etcd => etcd?,
            };
            view::host_event(name, &format!("runs {version}, and all members are healthy"));
        }
        Ok(true)
    }

    fn step(&self, name: &str, release: &Release, is_final: bool) -> Result<Step, String> {
        let host = self.hosts.get(name).ok_or_else(|| format!("{name} is not in the inventory"))?;
        let ops = host.upgrade(release, is_final, self.policy.deadlines.proof.unsigned_abs());
        Ok(Step {
            id: format!("{}/{}", self.id, release.version),
            ops: ops.map_err(|reason| format!("on {name}, {reason}"))?,
        })
    }

    async fn healthy(&self, wanted: Option<(&String, &Version)>) -> Result<EtcdView> {
        let look = async || {
            let etcd = ask_members(self.site.etcd(), &self.members).await;
            let late = wanted.filter(|(name, version)| behind(&etcd, version).contains(name));
            let late = late.map(|(name, version)| format!("etcd on {name} is not at {version}"));
            etcd.problems().into_iter().chain(late).next().map_or(Ok(etcd), Err)
        };
        let settle = if wanted.is_some() { self.policy.settle } else { jiff::SignedDuration::ZERO };
        await_health(settle, self.policy.deadlines.proof, look).await
    }

    /// The leader raises the cluster's version a few seconds after the last member has moved, and the next minor must
    /// wait for that. Only a snapshot tells it of every etcd.
    async fn back_up(&self, etcd: &EtcdView, next: &Version) -> Result<PathBuf> {
        let oldest = etcd.answers().map(|(_, member)| member.version.clone()).min().unwrap_or_else(|| next.clone());
        let (store, label) = (self.site.store(), format!("{BEFORE_ETCD}{next}"));
        for _ in 0..3 {
            let backup = take_backup(self.site, &self.site.survey().await?, store, &label).await;
            let backup = backup.map_err(|error| anyhow!("no backup was taken: {error}"))?;
            let cluster = backup.snapshot.and_then(|it| it.cluster_version?.parse::<Version>().ok());
            if cluster.is_none_or(|cluster| cluster.minors_ahead_of(&oldest) == 0) {
                view::event(&format!("backup verified: {}", store.path_of(&backup.name).display()));
                return Ok(store.path_of(&backup.name));
            }
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        }
        Err(anyhow!("etcd has not raised its cluster version to that of {oldest}; see the leader's log"))
    }

    async fn take_back(&self, name: &str, step: &Step, cause: Error) -> Error {
        let etcd = ask_members(self.site.etcd(), &self.members).await;
        // A member that serves may be all that keeps the quorum.
        if etcd.member_problem(name).is_none() && !etcd.problems().is_empty() {
            return anyhow!("{cause}; {name} is well, and is left running");
        }
        let undo =
            Step { id: format!("{}-undone", step.id), ops: vec![Op::Undo { step: step.id.clone(), restarts: true }] };
        match self.orders.run(name, &undo).await {
            Ok(()) => anyhow!("{cause}; {name} has its old release back"),
            Err(error) => anyhow!("{cause}; and it could not be taken back: {error}"),
        }
    }
}
