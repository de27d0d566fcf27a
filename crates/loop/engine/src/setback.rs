//! Why a turn of the loop did not get through, and how long that is borne.

use jiff::SignedDuration;

use crate::{
    Event, Outcome,
    time::TICK,
    world::{Clock, ReadError, Refusal, Write},
};

/// An API server that has just started refuses everyone until its caches are filled.
const PATIENCE_WITH_REFUSALS: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug)]
pub(crate) enum Setback {
    /// A compare-and-swap lost. Reading again mends it.
    Raced,
    /// Expected to pass by itself.
    Outage(String),
    /// Not expected to.
    Refused(String),
    Final(Outcome),
}

impl From<ReadError> for Setback {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Unavailable(_) => Self::Outage(error.to_string()),
            ReadError::Refused(reason) => Self::Refused(reason),
        }
    }
}

impl<T> Write<T> {
    pub(crate) fn or_setback(self, what: &str) -> Result<T, Setback> {
        match self {
            Self::Done(value) => Ok(value),
            Self::Refused(Refusal::Conflict) => Err(Setback::Raced),
            Self::Refused(Refusal::Denied(reason)) => Err(Setback::Refused(format!("cannot write {what}: {reason}"))),
            Self::Refused(Refusal::NotNow(reason)) | Self::Unknown(reason) => {
                Err(Setback::Outage(format!("cannot write {what}: {reason}")))
            }
        }
    }
}

/// Tries until `attempt` gets through, or there is no use in trying again.
pub(crate) async fn insist<T>(
    clock: &impl Clock,
    deadline: SignedDuration,
    report: &dyn Fn(Event),
    mut attempt: impl AsyncFnMut() -> Result<T, Setback>,
) -> Result<T, Outcome> {
    let mut patience = Patience::default();
    loop {
        match attempt().await {
            Ok(value) => {
                patience.recover(report);
                return Ok(value);
            }
            Err(setback) => patience.bear(setback, deadline, clock, report).map_or(Ok(()), Err)?,
        }
        clock.sleep(TICK).await;
    }
}

/// Times an unbroken run of setbacks, by the uptime.
#[derive(Default)]
pub(crate) struct Patience {
    since: Option<SignedDuration>,
    refused_since: Option<SignedDuration>,
    reported: bool,
}

impl Patience {
    /// Returns the outcome once there is no use in trying again.
    pub fn bear(
        &mut self,
        setback: Setback,
        deadline: SignedDuration,
        clock: &impl Clock,
        report: &dyn Fn(Event),
    ) -> Option<Outcome> {
        let now = clock.uptime();
        let lasted = now - *self.since.get_or_insert(now);
        let (reason, refused_for) = match setback {
            Setback::Final(outcome) => return Some(outcome),
            Setback::Raced if lasted <= deadline => return None,
            Setback::Raced => ("something else keeps changing refit's objects".to_owned(), None),
            Setback::Outage(reason) => (reason, None),
            Setback::Refused(reason) => (reason, Some(now - *self.refused_since.get_or_insert(now))),
        };
        if refused_for.is_none() {
            self.refused_since = None;
        }
        if lasted > deadline || refused_for > Some(PATIENCE_WITH_REFUSALS) {
            return Some(Outcome::Stopped(reason));
        }
        self.reported = true;
        report(Event::Hindered { reason });
        None
    }

    pub fn recover(&mut self, report: &dyn Fn(Event)) {
        if std::mem::take(self).reported {
            report(Event::Recovered);
        }
    }
}
