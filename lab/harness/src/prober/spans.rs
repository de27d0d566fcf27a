//! When each replica was seen to serve, and the fewest that did so at once.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::time::Instant;

#[derive(Debug, Default)]
pub struct Spans {
    open: HashMap<Ipv4Addr, Span>,
    closed: Vec<Span>,
    answers: usize,
}

/// An unbroken run of answers from one replica.
#[derive(Debug)]
struct Span {
    replica: String,
    first: Instant,
    last: Instant,
}

impl Spans {
    /// Notes which replica answered at `address`, if any did.
    pub fn record(&mut self, address: Ipv4Addr, replica: Option<String>, at: Instant) {
        let mut first = at;
        match self.open.remove(&address) {
            Some(span) if Some(&span.replica) == replica.as_ref() => first = span.first,
            ended => self.closed.extend(ended),
        }
        if let Some(replica) = replica {
            self.open.insert(address, Span { replica, first, last: at });
            self.answers += 1;
        }
    }

    pub fn answers(&self) -> usize {
        self.answers
    }

    pub fn serving_now(&self) -> usize {
        distinct(self.open.values())
    }

    /// The fewest distinct replicas that served at any instant from `since` to `until`.
    pub fn minimum(&self, since: Instant, until: Instant) -> usize {
        let all = || self.closed.iter().chain(self.open.values());
        let serving_just_after = |at| distinct(all().filter(|span| (span.first..span.last).contains(&at)));
        // The count falls only where a span ends.
        let ends = all().map(|span| span.last).filter(|end| (since..until).contains(end));
        ends.map(serving_just_after).fold(serving_just_after(since), usize::min)
    }
}

fn distinct<'a>(spans: impl Iterator<Item = &'a Span>) -> usize {
    spans.map(|span| &span.replica).collect::<HashSet<_>>().len()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Each row is an address and each column a probe: the letter of the replica that answered, or `.` for none.
    fn minimum(rows: &[&str]) -> usize {
        let (start, mut spans) = (Instant::now(), Spans::default());
        let at = |column: usize| start + Duration::from_secs(column as u64);
        for (host, row) in (1..).zip(rows) {
            for (column, answer) in row.chars().enumerate() {
                spans.record(Ipv4Addr::new(10, 0, 0, host), (answer != '.').then(|| answer.into()), at(column));
            }
        }
        spans.minimum(start, at(rows[0].len() - 1))
    }

    #[test]
    fn an_overlapping_successor_is_no_dip() {
        assert_eq!(minimum(&["aaaaaa", "bbbb..", "..cccc"]), 2);
    }

    #[test]
    fn a_gap_before_the_successor_is_a_dip() {
        assert_eq!(minimum(&["aaaaaa", "bbb...", "...ccc"]), 1);
        assert_eq!(minimum(&["aaaaaa", "bbbccc"]), 1);
    }

    #[test]
    fn one_missed_answer_is_a_dip() {
        assert_eq!(minimum(&["aaaaaa", "bb.bbb"]), 1);
    }

    #[test]
    fn dips_at_either_end_count() {
        assert_eq!(minimum(&["aaaaaa", ".bbbbb"]), 1);
        assert_eq!(minimum(&["aaaaaa", "bbbbb."]), 1);
    }

    #[test]
    fn a_replica_at_two_addresses_counts_once() {
        assert_eq!(minimum(&["aaaaaa", "aaaaaa"]), 1);
    }
}
