//! Shows the findings and the plan, and asks.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use refit_diagnose::ETCD_DOWNGRADE;
use refit_engine::{closed_gate, world::ReadError};
use refit_model::{Flavor, finding::Finding};

use super::{
    Failures,
    prepare::{Prepared, Ready, prepare},
    survey::survey,
};
use crate::{
    cli::{Output, UpgradeArgs},
    commands::questions::confirm,
    live::Live,
    queries,
    view::{
        self,
        findings::Findings,
        plan::Diff,
        summary::{Ending, Summary},
    },
};

/// `None` if the upgrade is not to run, and the summary then says why.
pub async fn obtain(
    live: &Live,
    args: &UpgradeArgs,
    failures: Failures,
    output: Option<Output>,
    summary: &mut Summary,
) -> Result<Option<Box<Ready>>> {
    let (mut choices, may_ask) = (args.kubeadm.choices()?, !args.yes && io::stdin().is_terminal());
    let ready = loop {
        let survey = survey(live, &args.policy.policy()).await?;
        let may_keep_etcd = may_ask && !choices.keep_etcd && survey.distribution.flavor() == Flavor::Kubernetes;
        let (findings, prepared) = prepare(survey, Some(live), args, choices.clone(), failures).await?;
        view::preamble(output, &Findings(&findings));
        summary.findings = findings;
        match prepared {
            Prepared::Ready(ready) => break ready,
            Prepared::No(Ending::Blocked) if may_keep_etcd && only_etcd_blocks(&summary.findings) => {
                choices.keep_etcd = confirm("Plan the upgrade with the running etcd kept?").await?;
                if choices.keep_etcd {
                    continue;
                }
                summary.outcome = Ending::Blocked;
            }
            Prepared::No(ending) => summary.outcome = ending,
        }
        return Ok(None);
    };
    match closed_gate(&live.cluster, (&ready.policy.gates, queries::sentinel(&args.policy)?.as_ref())).await {
        Ok(Some(closed)) => view::warning(&format!("{closed}; no node starts until it opens")),
        Err(error @ ReadError::Refused(_)) => return Err(error).context("a --gate cannot be read"),
        Ok(None) | Err(ReadError::Unavailable(_)) => {}
    }

    let plan = summary.plan.insert(ready.plan(live.cluster.identity(), live.store.path_of("")));
    plan.changes = preview(live, &ready).await;
    view::preamble(output, plan);
    if args.dry_run || args.yes {
        return Ok(Some(ready));
    }
    summary.outcome = Ending::Declined;
    Ok(confirm(&format!("Upgrade the cluster {}?", summary.cluster.name)).await?.then_some(ready))
}

fn only_etcd_blocks(findings: &[Finding]) -> bool {
    findings.iter().filter(|finding| finding.blocks()).all(|finding| finding.rule == ETCD_DOWNGRADE)
}

/// The files that would be rewritten. Not for an upgrade that has begun, whose host may be rewriting them now.
async fn preview(live: &Live, ready: &Ready) -> Vec<Diff> {
    let distribution = ready.survey.distribution;
    let trial =
        distribution.preview(&ready.goal, &ready.survey.snapshot).filter(|_| ready.survey.ledger.goal != ready.goal.id);
    let Some((host, trial)) = trial else { return Vec::new() };
    view::note(&format!("Asking the new {} on {host} what it would change", distribution.name()));
    match live.ssh.try_program(&host, &trial).await {
        Ok(output) => {
            distribution.previewed_changes(&output).into_iter().map(|change| Diff::new(&host, change)).collect()
        }
        Err(error) => {
            view::warning(&format!("its dry run failed, and the real one may too: {error}"));
            Vec::new()
        }
    }
}
