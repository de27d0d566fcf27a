//! `refit upgrade` where the cluster updates itself: on OKD, and where refit's operator follows releases.

use anyhow::{Context, Result, anyhow, bail, ensure};
use refit_cluster::Group;
use refit_diagnose::{
    api::assess,
    rehearsal::{Observations, Scene},
};
use refit_distro::okd::Okd;
use refit_engine::{
    Observer, begin_backup,
    world::{Cluster, Refusal, Store, Write},
};
use refit_model::{Version, finding::Finding, pace::Pace, policy::Policy, text::some_of, version::VersionRequest};
use refit_release::{Request, VersionObject, WAIVE_ONCE_ANNOTATION};
use serde_json::json;

use super::follow::follow;
use crate::{
    cli::{Output, PolicyArgs, UpgradeArgs},
    commands::{install, questions::confirm, rehearse},
    evidence,
    live::Live,
    version::Versions,
    view::{
        self,
        findings::Findings,
        summary::{Ending, Summary},
    },
};

/// Its operator writes the status all the time.
const TRIES: usize = 10;

pub struct Asking<'a> {
    pub live: &'a Live,
    pub versions: Versions<'a>,
    pub is_okd: bool,
    pub target: Request,
    pub release: Version,
    found: VersionObject,
}

impl<'a> Asking<'a> {
    /// `None` if refit is to upgrade Kubernetes itself, which it can also go on with while the API is away.
    pub async fn find(live: &'a Live, args: &UpgradeArgs) -> Result<Option<Self>> {
        let (request, image) = (args.target.request(), args.to_image.as_ref());
        let Ok(Some((versions, found))) = Versions::leading(&live.cluster).await else {
            ensure!(image.is_none(), "--to-image needs OKD or refit's operator, and the cluster shows neither");
            return Ok(None);
        };
        let is_okd = versions.group == Group::OpenShift
            && found.status.refit.is_none()
            && live.cluster.group().await? != Group::OpenShift;
        let (status, is_channel) = (&found.status, matches!(request, VersionRequest::Channel(_)));
        let offered = status.available_updates.iter().chain(status.conditional_updates.iter().map(|it| &it.release));
        let offered = Vec::from_iter(offered.map(|it| (&it.version, &it.image)));
        let begun = [
            (&status.desired.version, &status.desired.image),
            (&found.spec.desired_update.version, &found.spec.desired_update.image),
        ];
        let fitting = offered.iter().chain(&begun).filter(|(_, image)| !is_channel && (is_okd || !image.is_empty()));
        let fitting =
            fitting.filter_map(|it| Some((it.0.parse::<Version>().ok().filter(|it| request.admits(it))?, *it)));
        // A minor means the update that is under way, or else its newest patch that is recommended.
        let rank = |(release, (name, _)): &(Version, (&String, _))| {
            (
                status.is_updating() && **name == status.desired.version,
                status.warning_against(name).is_none(),
                release.clone(),
            )
        };
        let (release, image) = match (image, fitting.max_by_key(rank)) {
            (Some(image), _) => (request.exact().context("--to-image needs the very version in --to")?.clone(), image),
            (None, Some((release, (_, image)))) => (release, image),
            (None, None) => {
                let own = status.accepted().and_then(|it| it.kubernetes.as_ref());
                if !is_okd && own.is_none_or(|own| !is_channel && request.admits(own)) {
                    return Ok(None);
                }
                let names = some_of(&Vec::from_iter(offered.iter().map(|(name, _)| name)));
                let offer = if names.is_empty() { "no update".to_owned() } else { names };
                bail!(
                    "the cluster follows releases, and from {} it is offered {offer}; give --to one of those, or name another with --to-image too",
                    status.desired.version
                );
            }
        };
        let target = Request { version: release.semantic(), image: image.clone(), force: false };
        Ok(Some(Self { live, versions, is_okd, target, release, found }))
    }

    /// refit drains no node here, so these flags would do nothing.
    pub fn refuse_what_the_cluster_decides(&self, args: &PolicyArgs) -> Result<()> {
        let Policy { surge, pace, gates, .. } = args.policy();
        let given = [
            ("--surge", surge > 0),
            ("a gate", !gates.is_empty() || !args.watch.gate_query.is_empty()),
            ("a choice of nodes, their order or their time", pace != Pace::default()),
        ];
        let Some((what, _)) = given.into_iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
        let way = match self.is_okd {
            true => "OKD drains its nodes itself; leave it out, and scale its MachineSets or pause its pools",
            false => "the operator drains this cluster's nodes; give it there, after `refit install --`",
        };
        bail!("{what} does not work here, since {way}")
    }

    pub async fn run(&self, args: &UpgradeArgs, output: Option<Output>, summary: &mut Summary) -> Result<Ending> {
        summary.release = Some(self.release.clone());
        let (asked, desired) = (&self.found.spec.desired_update, &self.found.status.desired);
        let is_it =
            |version: &str, image: &str| version == self.target.version && [&*self.target.image, ""].contains(&image);
        let has_begun = is_it(&desired.version, &desired.image)
            && (asked.version.is_empty() || is_it(&asked.version, &asked.image));
        if !has_begun && let Some(ending) = Box::pin(self.ask(args, output, summary)).await? {
            return Ok(ending);
        }
        if args.dry_run {
            return Ok(Ending::Checked);
        }
        follow(self, has_begun, &args.policy.policy(), output, summary).await
    }

    /// `None` once the cluster has been asked.
    async fn ask(&self, args: &UpgradeArgs, output: Option<Output>, summary: &mut Summary) -> Result<Option<Ending>> {
        let (from, to) = (&self.found.status.desired.version, &self.target.version);
        summary.findings = refit_diagnose::request::judge(&self.found.status, to, &args.waive);
        if self.is_okd {
            summary.findings.extend(self.check_okd(args).await?);
        } else if !install::is_running(&self.live.cluster).await {
            view::warning("no operator is seen to run in the cluster, and only an operator applies a release");
        }
        summary.findings.sort_by_key(|finding| finding.severity);
        view::preamble(output, &Findings(&summary.findings));
        if summary.findings.iter().any(Finding::blocks) {
            return Ok(Some(Ending::Blocked));
        }
        let backup = if self.is_okd { "backs etcd up, and then " } else { "" };
        view::note(&format!("refit {backup}asks the cluster to go from {from} to {to} ({}).", self.target.image));
        if args.dry_run {
            return Ok(Some(Ending::Checked));
        }
        if !args.yes && !confirm(&format!("Upgrade the cluster {}?", summary.cluster.name)).await? {
            return Ok(Some(Ending::Declined));
        }
        if self.is_okd {
            let failure = self.back_up(args).await?;
            view::preamble(output, &Findings(&failure));
            summary.findings.extend(failure);
            if summary.findings.iter().any(Finding::blocks) {
                return Ok(Some(Ending::Blocked));
            }
        }
        self.write(args).await.map(|()| None)
    }

    async fn check_okd(&self, args: &UpgradeArgs) -> Result<Vec<Finding>> {
        let (policy, request) = (args.policy.policy(), VersionRequest::Exact(self.release.clone()));
        let dossier =
            evidence::for_check(&self.live.cluster).await.context("cannot read the cluster for the checks")?;
        let mut assessment = assess(&dossier, Some(&request), &policy, &args.waive)?;
        assessment.add(rehearse::on_okd(&assessment, self.live, &policy, &args.waive).await?);
        assessment
            .unchecked
            .iter()
            .for_each(|gap| view::warning(&format!("not checked: {}: {}", gap.what, gap.remedy)));
        Ok(assessment.findings)
    }

    /// Returns the finding, if there is no backup.
    async fn back_up(&self, args: &UpgradeArgs) -> Result<Vec<Finding>> {
        let (live, label) = (self.live, format!("before-{}", self.target.version));
        let mut snapshot = live.cluster.observe(&[]).await?;
        snapshot.nodes.retain(|_, node| node.is_control_plane());
        Observer::new(&Okd).complete(&live.world(), &mut snapshot).await;
        let taken = async {
            let (info, stream, files) = begin_backup(&live.world(), &Okd, &snapshot, &label).await?;
            live.store.keep(info, stream, files).await
        };
        let error = match crate::rehearsal::within(args.policy.policy().deadlines.backup, taken).await.flatten() {
            Ok(backup) => {
                view::note(&format!("The backup {} is verified.", live.store.path_of(&backup.name).display()));
                return Ok(Vec::new());
            }
            Err(error) => error,
        };
        let seen = &Observations { backup: Some(Ok(Some(error))), ..Observations::default() };
        let scene = Scene { snapshot: &snapshot, distribution: &Okd, target: &self.release, seen };
        Ok(refit_diagnose::rehearsal::judge(&scene, &args.waive).findings)
    }

    /// `force` is written too, so that none from an earlier request carries over.
    async fn write(&self, args: &UpgradeArgs) -> Result<()> {
        let mut patch = json!({"spec": {"desiredUpdate": self.target}});
        patch["spec"]["desiredUpdate"]["architecture"] = json!(null);
        if !self.is_okd && !args.waive.is_empty() {
            let waivers = Vec::from_iter(args.waive.iter().map(ToString::to_string)).join(",");
            patch["metadata"]["annotations"][WAIVE_ONCE_ANNOTATION] =
                format!("{}={waivers}", self.target.version).into();
        }
        for _ in 0..TRIES {
            let now = self.versions.read().await?.context("the ClusterVersion is gone")?;
            let asked = &now.spec.desired_update;
            ensure!(
                *asked == self.found.spec.desired_update,
                "someone has asked for {} meanwhile; run this again",
                asked.version
            );
            patch["metadata"]["resourceVersion"] = now.metadata.resource_version.into();
            match self.versions.merge(&patch).await {
                Write::Refused(Refusal::Conflict) => {}
                ended => return ended.done().map_err(|error| anyhow!("{error}; run this again")),
            }
        }
        bail!("the ClusterVersion keeps changing; run this again")
    }
}
