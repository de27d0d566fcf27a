//! Amounts of CPU, memory and whatever else a node offers.

use std::{
    iter::Sum,
    ops::{Add, Sub},
};

use crate::labels::Shared;

/// By the resource's name, in thousandths of its unit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(Vec<(Shared, u64)>);

impl Resources {
    pub fn get(&self, name: &str) -> u64 {
        self.iter().find(|(own, _)| *own == name).map_or(0, |(_, amount)| amount)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    /// Sets each amount that `other` has to `join(own, other's)`.
    pub fn combine(&mut self, other: &Self, join: fn(u64, u64) -> u64) {
        for (name, amount) in &other.0 {
            match self.0.iter_mut().find(|(own, _)| own == name) {
                Some((_, own)) => *own = join(*own, *amount),
                None => self.0.push((name.clone(), join(0, *amount))),
            }
        }
    }
}

/// From quantities as Kubernetes writes them. One that does not parse is left out.
impl<'a> FromIterator<(&'a str, &'a str)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(quantities: I) -> Self {
        Self(quantities.into_iter().filter_map(|(name, text)| Some((name.into(), thousandths(text)?))).collect())
    }
}

/// The two that usually run out, small enough for every pod to have. It is negative for a lack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub millicores: i64,
    pub mebibytes: i64,
}

impl Share {
    /// From quantities. One that does not parse is nothing.
    pub fn of(cpu: &str, memory: &str) -> Self {
        let amount = |text, unit: u64| (thousandths(text).unwrap_or(0) / unit).min(u32::MAX.into()) as i64;
        Self { millicores: amount(cpu, 1), mebibytes: amount(memory, 1000 << 20) }
    }

    pub fn fits_in(self, room: Self) -> bool {
        let room = room.at_least_nothing();
        self.millicores <= room.millicores && self.mebibytes <= room.mebibytes
    }

    pub fn at_least_nothing(self) -> Self {
        Self { millicores: self.millicores.max(0), mebibytes: self.mebibytes.max(0) }
    }
}

impl Add for Share {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { millicores: self.millicores + other.millicores, mebibytes: self.mebibytes + other.mebibytes }
    }
}

impl Sub for Share {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { millicores: self.millicores - other.millicores, mebibytes: self.mebibytes - other.mebibytes }
    }
}

impl Sum for Share {
    fn sum<I: Iterator<Item = Self>>(shares: I) -> Self {
        shares.fold(Self::default(), Add::add)
    }
}

fn thousandths(quantity: &str) -> Option<u64> {
    let number = quantity.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let scale = match &quantity[number.len()..] {
        "" => 1.0,
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        "k" => 1e3,
        suffix => {
            let (letter, base) = suffix.strip_suffix('i').map_or((suffix, 1000_f64), |letter| (letter, 1024.0));
            base.powi(["K", "M", "G", "T", "P", "E"].into_iter().zip(1..).find(|(it, _)| *it == letter)?.1)
        }
    };
    Some((number.parse::<f64>().ok().filter(|it| *it >= 0.0)? * scale * 1000.0).round() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_in_every_notation() {
        for (text, expected) in
            [("250m", 250), ("0.1", 100), ("1.5Ki", 1_536_000), ("2M", 2_000_000_000), ("12e2", 1_200_000)]
        {
            assert_eq!(thousandths(text), Some(expected), "{text}");
        }
        assert_eq!(thousandths("8Ei"), Some(u64::MAX));
        for text in ["", "Mi", "-1", "1GB", "NaN", "1é"] {
            assert_eq!(thousandths(text), None, "{text}");
        }
    }
}
