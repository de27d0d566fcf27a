//! Deadlines on the engine's own clock.

use std::pin::pin;

use futures::future::{Either, select};
use jiff::{SignedDuration, Timestamp};
use refit_plan::Memory;

use crate::world::Clock;

/// How often the engine looks again while it waits.
pub(crate) const TICK: SignedDuration = SignedDuration::from_secs(1);

/// How often the control plane's hosts are asked for a hold, and at once after an outage.
pub(crate) const HOLDS_EVERY: SignedDuration = SignedDuration::from_secs(5);

/// A gap this long between two looks means that the engine was frozen or cut off.
const LONG_GAP: SignedDuration = SignedDuration::from_secs(90);
/// A clock that is being slewed stays well within this.
const SLIP: SignedDuration = SignedDuration::from_millis(500);

/// Tells whether the engine has watched without a break, on a clock that has run evenly.
#[derive(Default)]
pub(crate) struct Vigil {
    last: Option<(Timestamp, SignedDuration)>,
    /// Then earlier backups would pass for younger than they are.
    pub has_gone_back: bool,
}

impl Vigil {
    /// For before each decision. If it has not, what was seen is too old to act on, and all waits start over.
    pub fn has_held(&mut self, clock: &impl Clock, memory: &mut Memory) -> bool {
        let (now, uptime) = (clock.now(), clock.uptime());
        let last =
            self.last.replace((now, uptime)).map(|(then, up)| (uptime - up, now.duration_since(then) - (uptime - up)));
        if last.is_some_and(|(_, jump)| jump < -SLIP) {
            self.has_gone_back = true;
            memory.backups.clear();
        }
        let has_held = last.is_some_and(|(gap, jump)| gap <= LONG_GAP && jump.abs() <= SLIP);
        if !has_held {
            memory.restart_deadlines(now);
        }
        has_held
    }
}

/// `None` if `work` has not ended within the deadline. It is dropped then.
pub(crate) async fn within<T>(
    clock: &impl Clock,
    deadline: SignedDuration,
    work: impl Future<Output = T>,
) -> Option<T> {
    match select(pin!(work), pin!(clock.sleep(deadline))).await {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
}
