//! Writes a person's wish to the ledger, beside whatever engine is at work.

use refit_model::{
    control::{Intervention, Pointless},
    goal::ClusterVersion,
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
        let (Some(version), Some(Versioned { value, revision })) = (version, Stored::<Ledger>::load(cluster).await?)
        else {
            return Err(InterventionError::NoUpgrade);
        };
        let mut ledger = value.for_goal(&version.value.goal.id);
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
