//! `refit why`, `refit gather` and `refit explain`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use refit_diagnose::{
    explanations,
    why::{Verdict, why},
};
use refit_dumps::Purpose;
use refit_model::{backup::ClusterIdentity, dossier::Dossier};

use crate::{
    cli::{ClusterArgs, GatherArgs, LookArgs, Output},
    evidence,
    exit::Exit,
    live::Live,
    view::{
        self,
        screen::Screen,
        why::{Gathered, RuleList},
    },
};

pub fn of_files(paths: &[PathBuf], output: Option<Output>) -> Result<Exit> {
    report(evidence::saved_cluster(paths), &evidence::from_files(paths, Purpose::Why)?, output)
}

pub async fn of_cluster(look: &LookArgs, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    let live = Live::connect(cluster, &look.reach).await?;
    report(live.cluster.identity(), &evidence::from_cluster(&live, !look.no_ssh, Purpose::Why).await?.0, output)
}

fn report(cluster: ClusterIdentity, dossier: &Dossier, output: Option<Output>) -> Result<Exit> {
    let diagnosis = why(dossier);
    view::skipped(&diagnosis.skipped);
    match output {
        Some(Output::Html) => Screen { why: serde_json::to_value(&diagnosis)?, ..Screen::of_dossier(cluster, dossier) }
            .print(&diagnosis)?,
        _ => view::result(output, &diagnosis)?,
    }
    Ok(match diagnosis.verdict {
        Verdict::Stuck => Exit::Problem,
        Verdict::Unknown => Exit::CouldNotRun,
        Verdict::AtRisk | Verdict::Progressing | Verdict::Idle => Exit::Fine,
    })
}

pub async fn gather(args: &GatherArgs, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    let live = Live::connect(cluster, &args.look.reach).await?;
    let (mut dossier, taken) = evidence::from_cluster(&live, !args.look.no_ssh, Purpose::Both).await?;
    view::skipped(&dossier.skipped);
    if args.anonymize {
        refit_dumps::anonymize(&mut dossier)?;
    }
    let file =
        args.file.clone().unwrap_or_else(|| taken.strftime("refit-gather-%Y%m%dT%H%M%SZ.tar.gz").to_string().into());
    let write = || -> Result<u64> {
        // Only its owner can read it, and it appears whole or not at all.
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
        let mut partial = tempfile::NamedTempFile::new_in(folder)?;
        refit_dumps::write_gather(&dossier, taken, &mut partial)?;
        Ok(partial.persist_noclobber(&file).map_err(|failure| failure.error)?.metadata()?.len())
    };
    let bytes = write().with_context(|| format!("cannot write {}", file.display()))?;
    view::result(output, &Gathered::new(file, bytes, &dossier))?;
    Ok(Exit::Fine)
}

pub fn explain(rule: Option<&str>, output: Option<Output>) -> Result<Exit> {
    let Some(wanted) = rule.map(str::to_ascii_lowercase) else {
        return view::result(output, &RuleList::new(explanations().collect())).map(|()| Exit::Fine);
    };
    let Some(explanation) = explanations().find(|it| it.rule == wanted) else {
        let near = explanations().filter(|it| it.rule.contains(&wanted) || it.family.to_string() == wanted);
        match near.map(|it| it.rule).collect::<Vec<_>>().join(", ").as_str() {
            "" => bail!("there is no rule {wanted}; `refit explain` lists them"),
            near => bail!("there is no rule {wanted}; these are near: {near}"),
        }
    };
    view::result(output, &explanation).map(|()| Exit::Fine)
}
