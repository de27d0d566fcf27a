//! Writes a person's wish to the ledger, beside whatever engine is at work.

use refit_model::{
    control::{Intervention, Pointless},
    goal::ClusterVersion,
    jobs::PLANS,
    ledger::Ledger,
};

use crate::world::{Clock, Cluster, ReadError, Refusal, Stored, Versioned, Write};

/// An engine writes about once a second, so losing this many races in a row means that something else is wrong.
const TRIES: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum InterventionError {
    #[error("no upgrade is under way")]
    NoUpgrade,
    #[error(transparent)]
    Pointless(#[from] Pointless),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("it may not have been recorded, so check with `refit status`: {0}")]
    Write(String),
}

/// Returns the ledger as it now stands. The engine takes it in before its next decision.
pub async fn intervene(
    cluster: &impl Cluster,
    clock: &impl Clock,
    wish: &Intervention,
) -> Result<Ledger, InterventionError> {
    for _ in 0..TRIES {
        let version = Stored::<ClusterVersion>::load(cluster).await?.filter(|version| !version.value.is_over());
        let Versioned { value, revision } =
            Stored::<Ledger>::load(cluster).await?.ok_or(InterventionError::NoUpgrade)?;
        let mut ledger = value.for_goal(version.as_ref().map_or(PLANS, |version| &version.value.goal.id));
        // Plans and pools have their own ways to pause.
        if version.is_none() && (ledger.failures.is_empty() || !matches!(wish, Intervention::Retry(_))) {
            return Err(InterventionError::NoUpgrade);
        }
        wish.apply(&mut ledger, clock.now())?;
        ledger.serial = ledger.serial.saturating_add(1);
        match cluster.save(&ledger, Some(&revision)).await {
            Write::Done(_) => return Ok(ledger),
            Write::Refused(Refusal::Conflict) => {}
            Write::Refused(refusal) => return Err(InterventionError::Write(refusal.to_string())),
            Write::Unknown(reason) => return Err(InterventionError::Write(reason)),
        }
    }
    Err(InterventionError::Write("the ledger keeps changing".to_owned()))
}
