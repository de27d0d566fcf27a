//! `refit check`.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use refit_cluster::Kube;
use refit_diagnose::api::{Assessment, Verdict, assess};
use refit_dumps::Purpose;
use refit_model::{backup::ClusterIdentity, dossier::Dossier, text::chain};

use crate::{
    cli::{CheckArgs, ClusterArgs, Output},
    evidence,
    exit::Exit,
    live::Live,
    view::{
        self,
        check::{Checked, Checks},
        screen::Screen,
    },
};

const CLUSTERS_AT_ONCE: usize = 4;

pub fn of_files(args: &CheckArgs, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    ensure!(cluster.context.len() <= 1, "--from reads one cluster; leave it out to check several contexts");
    let dossier = evidence::from_files(&args.from, Purpose::Check)?;
    let names = args.from.iter().map(|path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
    let name = names.collect::<Vec<_>>().join(", ");
    let assessment = judge(&dossier, args).inspect_err(|_| view::skipped(&dossier.skipped));
    let checked = Checked::new(&name, Ok(assessment.with_context(|| format!("cannot check {name}"))?));
    report(&Checks::One(Box::new(checked)), backdrop(evidence::saved_cluster(&args.from), &dossier, output), output)
}

pub async fn of_clusters(args: &CheckArgs, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    if cluster.context.len() <= 1 {
        let (name, assessment, screen) = of_cluster(args, cluster, output).await?;
        let checked = Checked::new(cluster.context.first().unwrap_or(&name), Ok(assessment));
        return report(&Checks::One(Box::new(checked)), screen, output);
    }
    // One that cannot be reached is a row like the others.
    let checks = stream::iter(&cluster.context).map(async |context| {
        let one = ClusterArgs { context: vec![context.clone()], kubeconfig: cluster.kubeconfig.clone() };
        let outcome = of_cluster(args, &one, None).await;
        Checked::new(context, outcome.map(|(_, assessment, _)| assessment).map_err(|error| chain(error.as_ref())))
    });
    report(&Checks::fleet(checks.buffered(CLUSTERS_AT_ONCE).collect().await), Screen::default(), output)
}

/// With the cluster's name.
async fn of_cluster(
    args: &CheckArgs,
    cluster: &ClusterArgs,
    output: Option<Output>,
) -> Result<(String, Assessment, Screen)> {
    let of_api = async |api: &Kube| {
        let (name, dossier) = (api.identity().name, evidence::for_check(api).await?);
        let assessment = judge(&dossier, args).with_context(|| format!("cannot check {name}"))?;
        anyhow::Ok((name, assessment, backdrop(api.identity(), &dossier, output)))
    };
    let (name, mut assessment, screen) = if args.rehearse {
        let live = Live::connect(cluster, &args.reach).await?;
        let (name, mut assessment, screen) = of_api(&live.cluster).await?;
        super::rehearse::add_to(&mut assessment, &live, args).await?;
        (name, assessment, screen)
    } else {
        of_api(&Kube::connect_directly(cluster.options()).await?).await?
    };
    let file = cluster.kubeconfig.iter().map(|path| format!("--kubeconfig={}", path.display()));
    let aims = file.chain(cluster.context.iter().map(|name| format!("--context={name}")));
    aims.for_each(|option| assessment.aim_commands_with(&option));
    Ok((name, assessment, screen))
}

/// What a page shows around the findings.
fn backdrop(cluster: ClusterIdentity, dossier: &Dossier, output: Option<Output>) -> Screen {
    if output == Some(Output::Html) { Screen::of_dossier(cluster, dossier) } else { Screen::default() }
}

fn judge(dossier: &Dossier, args: &CheckArgs) -> Result<Assessment> {
    let assessment = assess(dossier, args.to.as_ref(), &args.drains.policy(), &args.waive)?;
    anyhow::ensure!(
        assessment.distribution != refit_diagnose::api::Platform::Okd || args.drains.policy().surge == 0,
        "--surge does not work here, since OKD drains its nodes itself; leave it out, and scale a MachineSet up"
    );
    Ok(assessment)
}

fn report(checks: &Checks, backdrop: Screen, output: Option<Output>) -> Result<Exit> {
    match output {
        Some(Output::Html) => Screen { check: serde_json::to_value(checks)?, ..backdrop }.print(checks)?,
        _ => view::check::print(checks, output)?,
    }
    Ok(match checks.verdict() {
        Verdict::Blocked => Exit::Problem,
        Verdict::Unknown => Exit::CouldNotRun,
        Verdict::AtRisk | Verdict::Ready => Exit::Fine,
    })
}
