//! Deadlines on the engine's own clock.

use std::pin::pin;

use futures::future::{Either, select};
use jiff::SignedDuration;

use crate::world::Clock;

/// How often the engine looks again while it waits.
pub(crate) const TICK: SignedDuration = SignedDuration::from_secs(1);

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
