//! The Lease, which keeps a second engine from getting in the first one's way.

use jiff::{SignedDuration, Timestamp};
use refit_model::{ledger::Lease, node::Revision};

use crate::{
    setback::Setback,
    world::{Clock, Parts, Stored, Versioned, Write},
};

const DURATION_SECONDS: u32 = 30;
const RENEW_EVERY: SignedDuration = SignedDuration::from_secs(5);

pub(crate) enum Bid {
    Won,
    HeldBy(String),
}

/// Bids for the Lease. It expires when it has been seen unchanged for its duration: no other machine's clock is trusted.
#[derive(Default)]
pub(crate) struct Candidate {
    seen: Option<(Revision, Timestamp)>,
}

impl Candidate {
    pub async fn bid(&mut self, world: &impl Parts, holder: &str) -> Result<Bid, Setback> {
        let current = Stored::<Lease>::load(world.cluster()).await?;
        let now = world.clock().now();
        if let Some(Versioned { value, revision }) = &current
            && let Some(other) = value.holder.as_ref().filter(|other| *other != holder)
        {
            self.seen.take_if(|(seen, _)| seen != revision);
            let (_, since) = self.seen.get_or_insert((revision.clone(), now));
            if now.duration_since(*since).as_secs() <= i64::from(value.duration_seconds) {
                return Ok(Bid::HeldBy(other.clone()));
            }
        }
        write(world, Some(holder), current.as_ref().map(|lease| &lease.revision)).await.or_setback("the Lease")?;
        Ok(Bid::Won)
    }
}

/// Renews the Lease until another engine has it. An outage loses nothing: nobody else can take it meanwhile either.
pub(crate) async fn keep(world: &impl Parts, holder: &str) {
    let mut held_since = world.clock().now();
    loop {
        world.clock().sleep(RENEW_EVERY).await;
        let Ok(current) = Stored::<Lease>::load(world.cluster()).await else { continue };
        let now = world.clock().now();
        if current.as_ref().is_some_and(|lease| lease.value.holder.as_ref().is_some_and(|other| other != holder)) {
            // Nobody takes a Lease before it has expired, so until then this is a stale read of the holder before.
            if now.duration_since(held_since).as_secs() > i64::from(DURATION_SECONDS) {
                return;
            }
        } else if let Write::Done(_) = write(world, Some(holder), current.as_ref().map(|lease| &lease.revision)).await {
            held_since = now;
        }
    }
}

/// Spares the next engine the wait. If it fails, the Lease expires.
pub(crate) async fn release(world: &impl Parts, holder: &str) {
    if let Ok(Some(lease)) = Stored::<Lease>::load(world.cluster()).await
        && lease.value.holder.as_deref() == Some(holder)
    {
        let _ = write(world, None, Some(&lease.revision)).await;
    }
}

async fn write(world: &impl Parts, holder: Option<&str>, expected: Option<&Revision>) -> Write<Revision> {
    let lease =
        Lease { holder: holder.map(str::to_owned), renewed: world.clock().now(), duration_seconds: DURATION_SECONDS };
    world.cluster().save(&lease, expected).await
}
