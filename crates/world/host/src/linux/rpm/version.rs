//! RPM's spelling of a version, and its order.

use std::cmp::Ordering;

use refit_model::Version;

/// In rising order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    /// Its length and its digits, without leading zeros.
    Number(usize, &'a str),
}

/// `1.35.0~rc.1` for `v1.35.0-rc.1`, and `1.33.4~r1` for `v1.33.4+r1`.
pub fn spelled(version: &Version) -> String {
    version.semantic().replace(['-', '+'], "~")
}

/// Of two `[epoch:]version[-release]`. As in a dependency, one without a release equals every release.
pub fn compare(one: &str, other: &str) -> Ordering {
    let orders = parts(one).zip(parts(other)).map(|(one, other)| segments(one).cmp(&segments(other)));
    orders.fold(Ordering::Equal, Ordering::then)
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    let (epoch, rest) = text.split_once(':').unwrap_or(("0", text));
    std::iter::once(epoch).chain(rest.splitn(2, '-'))
}

fn segments(text: &str) -> Vec<Segment<'_>> {
    let is_same_run =
        |a: &u8, b: &u8| a.is_ascii_digit() && b.is_ascii_digit() || a.is_ascii_alphabetic() && b.is_ascii_alphabetic();
    let runs = text.as_bytes().chunk_by(is_same_run).filter_map(|run| std::str::from_utf8(run).ok());
    let segments = runs.filter_map(|run| match run.chars().next()? {
        '~' => Some(Segment::Tilde),
        '^' => Some(Segment::Caret),
        'a'..='z' | 'A'..='Z' => Some(Segment::Letters(run)),
        '0'..='9' => Some(run.trim_start_matches('0')).map(|digits| Segment::Number(digits.len(), digits)),
        _ => None,
    });
    segments.chain([Segment::End]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_rpm_orders_them() {
        let rising = ["1.9-1", "1.10~rc1-1", "1.10-1.2", "1.10-1.10", "1.10^1-1", "1.10a-1", "1.10.0-1", "1:0.1-1"];
        for pair in rising.windows(2) {
            assert_eq!(compare(pair[0], pair[1]), Ordering::Less, "{pair:?}");
        }
        assert_eq!(compare("0:1.010-7", "1.10"), Ordering::Equal);
    }

    #[test]
    fn a_pre_release_and_a_build_follow_a_tilde() {
        assert_eq!(spelled(&"v1.36.4-rc1+rke2r1".parse().unwrap()), "1.36.4~rc1~rke2r1");
    }
}
