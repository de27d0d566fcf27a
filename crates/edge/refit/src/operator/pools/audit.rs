//! Asks hosts how they stand to their config. No daemon of refit's runs there to say so unasked.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::future::join_all;
use jiff::Timestamp;
use refit_engine::{PARALLEL_HOSTS, world::Hosts};
use refit_model::{
    Snapshot,
    ledger::Ledger,
    machine::{Audit, Drift, Item, Managed},
    node::Node,
};
use refit_pool::{Audited, Board};
use tokio::time::{Instant, timeout};

use crate::{
    operator::Operator,
    view::{self, diff::changed_lines},
};

/// For a host that has refused a step, or has drifted: someone may be mending it.
const SOON: Duration = Duration::from_secs(30);
/// It may first need refit's image, and then refit.
const DEADLINE: Duration = Duration::from_secs(120);

/// Of those that are due, only so many as keep no other work waiting for long.
pub async fn audit(operator: &Operator<'_>, snapshot: &Snapshot, ledger: &Ledger) -> Result<()> {
    let (pools, ssh, every) = (&operator.pools, &operator.live.ssh, operator.args.drift_every.unsigned_abs());
    // A node in progress must not be left alone.
    if ledger.slots.keys().any(|host| !ledger.is_parked(host)) {
        return Ok(());
    }
    pools.audits.borrow_mut().retain(|name, _| snapshot.nodes.contains_key(name));
    pools.asked.borrow_mut().retain(|name, _| snapshot.nodes.contains_key(name));
    let due = pools.with_scene(snapshot, ledger, |scene| {
        let is_due = |(node, has_refused): &(&Node, bool)| {
            let (last, asked) = (scene.audits.get(&node.name), pools.asked.borrow().get(&node.name).copied());
            let is_amiss = *has_refused || last.is_some_and(|it| !it.holds_for(node) || !it.audit.drift.is_empty());
            asked.is_none_or(|asked| asked.elapsed() >= if is_amiss { SOON.min(every) } else { every })
        };
        Vec::from_iter(scene.auditable().filter(is_due).take(PARALLEL_HOSTS).map(|(node, _)| node.clone()))
    });
    let Some(due) = due.filter(|due| !due.is_empty()) else { return Ok(()) };

    due.iter().for_each(|node| ssh.introduce(&node.name, &node.addresses));
    let answers = join_all(due.iter().map(|node| timeout(DEADLINE, ssh.audit(&node.name)))).await;
    let board = pools.board.borrow().clone().unwrap_or_default();
    for (node, answer) in due.iter().zip(answers) {
        pools.asked.borrow_mut().insert(node.name.clone(), Instant::now());
        match answer.map_err(|_| "it does not answer".to_owned()).and_then(|it| it.map_err(|error| error.to_string())) {
            Ok(audit) => {
                let report = report(&audit, &board);
                pools
                    .audits
                    .borrow_mut()
                    .insert(node.name.clone(), Audited::new(node, audit, report, Timestamp::now()));
            }
            Err(error) => view::warning(&format!("{} cannot be compared with its config: {error}", node.name)),
        }
    }
    pools.bell.notify_one();
    operator.bell.notify_one();
    super::shift::note_arrivals(operator, snapshot, ledger).await.map_err(|error| anyhow!(error))
}

/// Each drift, with the lines that differ where the host has shown them.
fn report(Audit { configuration, drift, .. }: &Audit, board: &Board) -> String {
    let diff = |Drift { item, found, .. }: &Drift| {
        let Item::Path(path) = item else { return None };
        let Managed::File { content, .. } = configuration.paths.get(path)? else { return None };
        let wanted = std::str::from_utf8(board.all_rendered().find_map(|it| it.content(*content))?).ok()?;
        Some(changed_lines(wanted, found.as_ref()?))
    };
    let told = drift.iter().map(|it| [vec![it.message.clone()], diff(it).unwrap_or_default()].concat().join("\n"));
    Vec::from_iter(told).join("\n")
}
