//! When to try again what has come to nothing.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(240);

/// An occasion stands for all that an attempt depends on. `None` is no occasion at all.
#[derive(Default)]
pub struct Backoff {
    last: Option<(String, Instant, Duration)>,
}

impl Backoff {
    /// At once for a new occasion, and for the same one ever more seldom.
    pub fn is_due(&mut self, occasion: Option<String>) -> bool {
        self.last.take_if(|(last, ..)| Some(&*last) != occasion.as_ref());
        occasion.is_some() && self.last.as_ref().is_none_or(|(_, since, pause)| since.elapsed() >= *pause)
    }

    pub fn has_tried(&self, occasion: Option<&str>) -> bool {
        self.last.as_ref().is_some_and(|(last, ..)| Some(&**last) == occasion)
    }

    pub fn note(&mut self, occasion: Option<String>) {
        let pause = self.last.take().map_or(FIRST_PAUSE, |(.., pause)| LONGEST_PAUSE.min(pause * 2));
        self.last = occasion.map(|occasion| (occasion, Instant::now(), pause));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_same_occasion_waits_ever_longer_and_a_new_one_not_at_all() {
        let (mut pace, same, mut tries) = (Backoff::default(), || Some("a".to_owned()), Vec::new());
        for second in 0..800 {
            if pace.is_due(same()) {
                pace.note(same());
                tries.push(second);
            }
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        assert_eq!(tries, [0, 15, 45, 105, 225, 465, 705]);
        assert!(pace.is_due(Some("b".to_owned())) && !pace.is_due(None));
    }
}
