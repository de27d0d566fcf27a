//! Hours of the week in which nodes may start.

use std::str::FromStr;

use jiff::{
    Timestamp, ToSpan,
    civil::{Date, Time},
    tz::TimeZone,
};

const DAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

/// `[DAYS] START-END [ZONE]`, such as `Mon-Thu,Sat 22:00-02:00 Europe/Paris`. It may end on the morning after its day.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// From Sunday.
    days: Vec<usize>,
    start: Time,
    end: Time,
    zone: TimeZone,
}

impl Window {
    /// `now` itself while it is open.
    pub fn next_open(&self, now: Timestamp) -> Option<Timestamp> {
        let dates = self.zone.to_datetime(now).date().yesterday().ok()?.series(1.day()).take(DAYS.len() + 2);
        let mut spans = dates.filter(|date| self.days.contains(&day_of(*date))).filter_map(|date| self.on(date));
        spans.find(|(start, end)| start < end && now < *end).map(|(start, _)| start.max(now))
    }

    fn on(&self, date: Date) -> Option<(Timestamp, Timestamp)> {
        let at = |date: Date, time| self.zone.to_timestamp(date.to_datetime(time)).ok();
        let last = if self.start < self.end { date } else { date.tomorrow().ok()? };
        Some((at(date, self.start)?, at(last, self.end)?))
    }
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || "expected [DAYS] START-END [ZONE], such as 'Mon-Fri 22:00-02:00 Europe/Paris'".to_owned();
        let mut words = text.split_whitespace().peekable();
        let days = words.next_if(|word| word.starts_with(char::is_alphabetic)).map_or_else(|| days("sun-sat"), days)?;
        let (start, end) = words.next().and_then(|hours| hours.split_once('-')).ok_or_else(malformed)?;
        let end = time(if end == "24:00" { "0" } else { end })?;
        let window = Self { days, start: time(start)?, end, zone: zone(words.next().unwrap_or_default())? };
        words.next().map_or(Ok(window), |_| Err(malformed()))
    }
}

fn days(list: &str) -> Result<Vec<usize>, String> {
    let mut days = Vec::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (day(first)?, day(last)?);
        days.extend((first..=if last < first { last + DAYS.len() } else { last }).map(|day| day % DAYS.len()));
    }
    Ok(days)
}

/// From Sunday.
pub fn day_of(date: Date) -> usize {
    date.weekday().to_sunday_zero_offset().unsigned_abs().into()
}

pub fn day(text: &str) -> Result<usize, String> {
    let word = text.trim().to_ascii_lowercase();
    let is_called = |name: &&str| **name == word || matches!(word.len(), 2 | 3) && name.starts_with(&word);
    let day = word.parse().ok().filter(|number| *number < DAYS.len()).or_else(|| DAYS.iter().position(is_called));
    day.ok_or_else(|| format!("{text:?} is no day of the week"))
}

pub fn time(text: &str) -> Result<Time, String> {
    time_of(&text.trim().to_ascii_lowercase()).ok_or_else(|| format!("{text:?} is no time, such as 19:00 or 7pm"))
}

fn time_of(text: &str) -> Option<Time> {
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(mark, hours)| Some((text.strip_suffix(mark)?, hours)));
    let numbers = half.map_or(text, |(rest, _)| rest).split(':').map(|part| part.parse::<i8>().ok());
    let (hour, minute, second) = match numbers.collect::<Option<Vec<_>>>()?[..] {
        [hour] => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = half.map_or(Some(hour), |(_, hours)| (0..=12).contains(&hour).then_some(hour % 12 + hours))?;
    Time::new(hour, minute, second, 0).ok()
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    match name {
        "" => Ok(TimeZone::UTC),
        name => TimeZone::get(name).map_err(|_| format!("{name:?} is no time zone, such as Europe/Paris")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_by_the_local_clock_and_lasts_into_the_next_morning() {
        // Paris leaves summer time on Sunday, 25 October 2026.
        for (window, now, next) in [
            ("Fri-Sat 22:00-02:00 Europe/Paris", "23T19:59", "23T20:00"),
            ("Fri-Sat 22:00-02:00 Europe/Paris", "24T23:59", "24T23:59"),
            ("Fri-Sat 22:00-02:00 Europe/Paris", "25T00:00", "30T21:00"),
            ("sat-MON,we 9am-5pm", "26T17:00", "28T09:00"),
            ("Tue 00:00-24:00", "20T23:59", "20T23:59"),
            ("01:00-02:00", "20T02:00", "21T01:00"),
        ] {
            let at = |time| format!("2026-10-{time}Z").parse::<Timestamp>().unwrap();
            assert_eq!(window.parse::<Window>().unwrap().next_open(at(now)), Some(at(next)), "{window} at {now}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("", "expected"),
            ("Mon", "expected"),
            ("Mo,x 1-2", "day"),
            ("1-25", "time"),
            ("1-2 Mars", "zone"),
            ("1-2 UTC x", "expected"),
        ] {
            assert!(text.parse::<Window>().unwrap_err().contains(cause), "{text}");
        }
    }
}
