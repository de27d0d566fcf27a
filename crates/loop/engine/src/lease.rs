//! The Lease, which keeps a second engine from getting in the first one's way.

use std::pin::pin;

use futures::future::{Either, select};
use jiff::SignedDuration;
use refit_model::{ledger::Lease, node::Revision};

use crate::{
    Event,
    setback::Setback,
    time::TICK,
    world::{Clock, Stored, Versioned, Write},
};

const DURATION_SECONDS: u32 = 30;
const RENEW_EVERY: SignedDuration = SignedDuration::from_secs(5);

/// Waits for the Lease, holds it while `work` runs, and gives it up. `None` if another has taken it meanwhile.
pub async fn with_lease<T>(
    lease: &impl Stored<Lease>,
    clock: &impl Clock,
    holder: &str,
    report: &dyn Fn(Event),
    work: impl Future<Output = T>,
) -> Option<T> {
    let (mut candidate, mut told) = (Candidate::default(), None);
    loop {
        let event = match candidate.bid(lease, clock, holder).await {
            Ok(Bid::Won) => break,
            Ok(Bid::HeldBy(holder)) => Some(Event::Following { holder }),
            Err(Setback::Outage(reason) | Setback::Refused(reason)) => Some(Event::Hindered { reason }),
            Err(Setback::Raced | Setback::Final(_)) => None,
        };
        event.filter(|event| told.replace(event.clone()).as_ref() != Some(event)).into_iter().for_each(report);
        clock.sleep(TICK).await;
    }
    hold(lease, clock, holder, work).await
}

/// The same for a Lease that has been won.
pub(crate) async fn hold<T>(
    lease: &impl Stored<Lease>,
    clock: &impl Clock,
    holder: &str,
    work: impl Future<Output = T>,
) -> Option<T> {
    let outcome = match select(pin!(work), pin!(keep(lease, clock, holder))).await {
        Either::Left((outcome, _)) => Some(outcome),
        Either::Right(_) => None,
    };
    release(lease, clock, holder).await;
    outcome
}

pub(crate) enum Bid {
    Won,
    HeldBy(String),
}

/// Bids for the Lease. It expires when it has been seen unchanged for its duration: no other machine's clock is trusted.
#[derive(Default)]
pub(crate) struct Candidate {
    seen: Option<(Revision, SignedDuration)>,
}

impl Candidate {
    pub async fn bid(&mut self, lease: &impl Stored<Lease>, clock: &impl Clock, holder: &str) -> Result<Bid, Setback> {
        let current = lease.load().await?;
        let now = clock.uptime();
        if let Some(Versioned { value, revision }) = &current
            && let Some(other) = value.holder.as_ref().filter(|other| *other != holder)
        {
            self.seen.take_if(|(seen, _)| seen != revision);
            let (_, since) = self.seen.get_or_insert((revision.clone(), now));
            if (now - *since).as_secs() <= i64::from(value.duration_seconds) {
                return Ok(Bid::HeldBy(other.clone()));
            }
        }
        write(lease, clock, Some(holder), current.as_ref().map(|it| &it.revision)).await.or_setback("the Lease")?;
        Ok(Bid::Won)
    }
}

/// Renews the Lease until another engine has it. An outage loses nothing: nobody else can take it meanwhile either.
async fn keep(lease: &impl Stored<Lease>, clock: &impl Clock, holder: &str) {
    let mut held_since = clock.now();
    loop {
        clock.sleep(RENEW_EVERY).await;
        let Ok(current) = lease.load().await else { continue };
        let now = clock.now();
        if current.as_ref().is_some_and(|it| it.value.holder.as_ref().is_some_and(|other| other != holder)) {
            // Nobody takes a Lease before it has expired, so until then this is a stale read of the holder before.
            if now.duration_since(held_since).abs().as_secs() > i64::from(DURATION_SECONDS) {
                return;
            }
        } else if let Write::Done(_) = write(lease, clock, Some(holder), current.as_ref().map(|it| &it.revision)).await
        {
            held_since = now;
        }
    }
}

/// Spares the next engine the wait. If it fails, the Lease expires.
pub async fn release(lease: &impl Stored<Lease>, clock: &impl Clock, holder: &str) {
    if let Ok(Some(current)) = lease.load().await
        && current.value.holder.as_deref() == Some(holder)
    {
        let _ = write(lease, clock, None, Some(&current.revision)).await;
    }
}

async fn write(
    lease: &impl Stored<Lease>,
    clock: &impl Clock,
    holder: Option<&str>,
    expected: Option<&Revision>,
) -> Write<Revision> {
    let next = Lease { holder: holder.map(str::to_owned), renewed: clock.now(), duration_seconds: DURATION_SECONDS };
    lease.save(&next, expected).await
}
