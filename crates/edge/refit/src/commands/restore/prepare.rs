//! Everything before the question: the backup, its hosts, the phases, and what will be lost. It changes nothing.

use anyhow::{Context, Result};
use jiff::Timestamp;
use refit_distro::restore::{Part, Restore, Rollback};
use refit_fetch::Source;
use refit_model::{
    Snapshot, Version,
    goal::Goal,
    holdings::Holdings,
    policy::Policy,
    procedure::{Procedure, RESTORE, Request},
    text::{chain, some_of, stamped},
};
use refit_store::{Location, Manifest, Opened, Recipients};

use super::hosts::{Servers, named_in, names_the_cluster};
use crate::{
    cli::RestoreOptions,
    commands::{
        etcd::{open_backup, releases},
        operation::refusal,
    },
    live::Live,
    site::{Hints, Site, Survey},
    view::{
        self,
        restore::{PhasePlan, RestorePlan},
    },
};

/// Enough for a week at 1,500 writes a second.
const BUMP_A_WEEK: i64 = 1_000_000_000;

pub struct Wish<'a> {
    pub backup: Location,
    pub options: &'a RestoreOptions,
    pub policy: Policy,
    pub with_etcd: Option<(Version, Source)>,
    /// The goal, every node with its host, and the parts of the workers that go back.
    pub rollback: Option<(&'a Goal, &'a Snapshot, Vec<Part>)>,
}

pub struct Prepared {
    pub procedure: Procedure,
    /// `None` if the present state cannot be read, and so cannot be backed up.
    pub present: Option<Survey>,
    /// Those of the backup.
    pub recipients: Recipients,
    _backup: Opened,
}

impl Wish<'_> {
    pub fn request(&self) -> Request {
        let file = self.backup.shown().metadata().ok().filter(|found| found.is_file());
        Request {
            modified: file.and_then(|file| file.modified().ok()?.try_into().ok()),
            backup: self.backup.shown().display().to_string().trim_end_matches('/').to_owned(),
            fenced: self.options.fenced.iter().cloned().collect(),
            with_etcd: self.with_etcd.as_ref().map(|(version, _)| version.clone()),
        }
    }
}

impl Prepared {
    /// Lets go of the snapshot on this machine.
    pub fn into_procedure(self) -> Procedure {
        self.procedure
    }
}

pub async fn prepare(site: &Site, wish: &Wish<'_>, plan: RestorePlan) -> Result<(Prepared, RestorePlan)> {
    let (options, shown) = (wish.options, wish.backup.shown());
    if site.live().is_some_and(Live::is_through_pods) {
        return Err(refusal("a restore stops the API, and so cannot go through pods; give --via ssh"));
    }
    view::note(&format!("Verifying {}", shown.display()));
    let opened = open_backup(wish.backup.clone(), options.identities.read()?).await?;
    let opened = opened.map_err(|error| if error.is_damage() { refusal(chain(&error)) } else { error.into() })?;
    anyhow::ensure!(
        !opened.verified.digests_only,
        "{} is encrypted; give the file with its key as --identity",
        shown.display()
    );
    let Some(((path, digest), summary)) = opened.snapshot.clone().zip(opened.verified.snapshot.as_ref()) else {
        return Err(refusal("it holds only the servers' files; restore the external database with its own tools"));
    };
    let (backup, manifest) = (tokio::task::block_in_place(|| opened.holdings())?, opened.verified.manifest.as_ref());
    if backup.keys.is_empty() {
        return Err(refusal(format!("{} is empty: it holds no key; use another backup", shown.display())));
    }

    let is_named = names_the_cluster(&site.identity(), manifest, &backup)?;
    let first = wish.rollback.iter().flat_map(|(_, snapshot, _)| snapshot.control_plane());
    let hints = Hints {
        first: first.map(|node| (node.name.clone(), node.addresses.clone())).collect(),
        last_resort: if is_named { named_in(manifest, &backup) } else { Default::default() },
        distrusts_api: false,
    };
    let (survey, servers) = find_servers(site, hints, &backup, is_named, &options.fenced).await?;
    let mut cautions = if wish.rollback.is_some() { Vec::new() } else { compare_versions(manifest, &survey)? };

    let with_etcd = match &wish.with_etcd {
        Some((version, source)) => {
            Some(releases::fetch(site, source, version, servers.parts.iter().filter_map(Part::member), true).await?)
        }
        None => None,
    };
    view::note("Comparing it with the present state");
    let look = async { site.store().look_into(site.begin_backup(&survey, "present").await?).await };
    let (present, now) = (look.await, Timestamp::now());
    let highest = survey.etcd().answers().map(|(_, member)| member.revision).max().unwrap_or(0);
    let taken_at = manifest.map(|manifest| manifest.backup.info.taken_at);
    let fenced = options.fenced.iter().filter_map(|name| survey.snapshot.nodes.get(name));
    let restore = Restore {
        id: stamped(RESTORE, now),
        request: wish.request(),
        datastore: opened.datastore,
        snapshot: digest,
        summary,
        bump: bump(highest.saturating_sub(summary.revision), taken_at.map_or(0, |at| now.duration_since(at).as_secs())),
        servers: servers.parts,
        gone: options.fenced.iter().chain(fenced.flat_map(|node| &node.addresses)).cloned().collect(),
        with_etcd: with_etcd.as_ref(),
        rollback: wish.rollback.clone().map(|(goal, snapshot, workers)| Rollback { goal, snapshot, workers }),
        patience: wish.policy.deadlines.proof.unsigned_abs(),
    };
    let mut procedure = restore.plan().map_err(refusal)?;
    let nodes =
        survey.snapshot.nodes.values().chain(&survey.workers).filter(|node| !options.fenced.contains(&node.name));
    procedure.addresses = nodes.map(|node| (node.name.clone(), node.addresses.clone())).collect();
    site.ssh().provide([(digest, path)].into());

    cautions.extend(present.as_ref().err().map(|error| {
        format!("All that has happened since the backup is lost. What that is cannot be told, and it cannot be backed up: {error}.")
    }));
    cautions.extend(general_cautions(&procedure, &survey));
    let loss = present.as_ref().ok().map(|present| backup.loss_against(present));
    let cautions = plan.cautions.iter().cloned().chain(cautions).collect();
    let plan =
        RestorePlan { backup: Some(shown), taken_at, loss, phases: PhasePlan::all_of(&procedure), cautions, ..plan };
    let recipients =
        Recipients::read(manifest.map_or(&[], |manifest| &manifest.recipients)).context("in the backup's manifest")?;
    Ok((Prepared { procedure, present: present.is_ok().then_some(survey), recipients, _backup: opened }, plan))
}

async fn find_servers(
    site: &Site,
    hints: Hints,
    backup: &Holdings,
    is_named: bool,
    fenced: &[String],
) -> Result<(Survey, Servers)> {
    let find = async |hints| {
        let survey = site.survey_with(hints).await?;
        let servers = Servers::find(site, &survey, fenced).await?;
        servers.require_own(site, &survey, backup, is_named).await?;
        let whole = servers.require_all(site, &survey, backup, fenced).await;
        anyhow::Ok((survey, servers, whole))
    };
    match find(hints.clone()).await? {
        (survey, _, Err(missing)) if survey.api_answers => match find(Hints { distrusts_api: true, ..hints }).await {
            Ok((survey, servers, Ok(()))) => Ok((survey, servers)),
            _ => Err(missing),
        },
        (survey, servers, whole) => whole.map(|()| (survey, servers)),
    }
}

/// Beyond every revision that a client can have seen. Where no member tells that, it grows with the backup's age, so
/// that a second restore of one backup comes out above the first.
fn bump(known_lead: i64, age_seconds: i64) -> i64 {
    let by_age = age_seconds.saturating_mul(BUMP_A_WEEK / (7 * 24 * 3600));
    known_lead.max(by_age).max(0).saturating_add(BUMP_A_WEEK)
}

/// A restore changes no program.
fn compare_versions(manifest: Option<&Manifest>, survey: &Survey) -> Result<Vec<String>> {
    let then = manifest.and_then(|manifest| manifest.backup.info.kubernetes_version.as_ref());
    let hosts = survey.snapshot.hosts.values().flatten();
    let images = hosts
        .filter_map(|host| Version::of_image(&host.manifests.get(refit_distro::kubeadm::API_SERVER_MANIFEST)?.image));
    let now = survey.snapshot.api_server_versions().map(|(_, version)| version.clone()).chain(images).min();
    match then.zip(now).map(|(then, now)| (now.minors_ahead_of(then), then, now)) {
        Some((..=-1 | 2.., then, now)) => Err(refusal(format!(
            "the backup is of Kubernetes {then}, and does not suit the {now} that is installed; use another backup"
        ))),
        Some((1, then, now)) => {
            Ok(vec![format!("The backup is of {then}, and the hosts stay at {now}. `refit rollback` takes both back.")])
        }
        _ => Ok(Vec::new()),
    }
}

fn general_cautions(procedure: &Procedure, survey: &Survey) -> Vec<String> {
    let is_kubernetes = survey.distribution.is_some();
    let fenced = Vec::from_iter(&procedure.request.fenced);
    let cautions = [
        is_kubernetes.then(|| "The API is down meanwhile. Afterwards pods that the backup does not know are ended, and the data in volumes does not go back.".to_owned()),
        procedure.revision.is_none().then(|| {
            let clients = if is_kubernetes { "every kubelet is restarted; restart other controllers" } else { "restart its clients" };
            format!("This datastore cannot raise its revision, so {clients} afterwards.")
        }),
        (!fenced.is_empty()).then(|| format!("Left out: {}. Reset such a host before it runs again, and then join it anew.", some_of(&fenced))),
    ];
    cautions.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_restore_of_the_same_backup_comes_out_higher() {
        let first = bump(0, 60);
        assert!(first >= BUMP_A_WEEK && bump(0, 120) > first + 60 * 1500);
        assert!(bump(first + 7, 61) > first + 7 + BUMP_A_WEEK - 1);
        assert_eq!(bump(-5, -5), BUMP_A_WEEK);
    }
}
