//! `spec.window`.

use jiff::{Timestamp, civil::Time, tz::TimeZone};

use crate::plan::WindowSpec;

const DAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

#[derive(Clone, Debug)]
pub(crate) struct Window {
    /// From Sunday.
    days: Vec<usize>,
    start: Time,
    end: Time,
    zone: TimeZone,
}

impl Window {
    pub fn of(spec: &WindowSpec) -> Result<Self, String> {
        let days = spec.days.iter().map(|text| day(text).ok_or_else(|| format!("{text:?} is no day of the week")));
        let at = |text: &str| time(text).ok_or_else(|| format!("{text:?} is no time, such as 19:00 or 7pm"));
        let zone = match spec.time_zone.as_str() {
            "" => TimeZone::UTC,
            name => TimeZone::get(name).map_err(|_| format!("{name:?} is no time zone, such as Europe/Paris"))?,
        };
        Ok(Self { days: days.collect::<Result<_, _>>()?, start: at(&spec.start_time)?, end: at(&spec.end_time)?, zone })
    }

    /// One that wraps midnight is open at both ends of each of its days, and not on the morning after.
    pub fn is_open(&self, now: Timestamp) -> bool {
        let local = self.zone.to_datetime(now);
        let second = |time: Time| (time.hour(), time.minute(), time.second());
        let (has_begun, has_not_ended) =
            (second(local.time()) >= second(self.start), second(local.time()) <= second(self.end));
        let is_within = if self.start <= self.end { has_begun && has_not_ended } else { has_begun || has_not_ended };
        is_within && self.days.contains(&usize::from(local.weekday().to_sunday_zero_offset().unsigned_abs()))
    }
}

fn day(text: &str) -> Option<usize> {
    let text = text.trim().to_ascii_lowercase();
    let is_called = |name: &&str| **name == text || matches!(text.len(), 2 | 3) && name.starts_with(&text);
    text.parse().ok().filter(|number| *number < DAYS.len()).or_else(|| DAYS.iter().position(is_called))
}

fn time(text: &str) -> Option<Time> {
    let text = text.trim().to_ascii_lowercase();
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(mark, hours)| Some((text.strip_suffix(mark)?, hours)));
    let numbers = half.map_or(&*text, |(rest, _)| rest).split(':').map(|part| part.parse::<i8>().ok());
    let (hour, minute, second) = match numbers.collect::<Option<Vec<_>>>()?[..] {
        [hour] => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = half.map_or(Some(hour), |(_, hours)| (0..=12).contains(&hour).then_some(hour % 12 + hours))?;
    Time::new(hour, minute, second, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(days: &[&str], start: &str, end: &str, zone: &str) -> Result<Window, String> {
        let days = days.iter().map(|day| (*day).to_owned()).collect();
        Window::of(&WindowSpec { days, start_time: start.into(), end_time: end.into(), time_zone: zone.into() })
    }

    #[test]
    fn a_window_that_wraps_midnight_keeps_to_its_own_day() {
        let night = window(&["mon"], "10pm", "02:00", "Asia/Tokyo").unwrap();
        let times = ["21T02:00:00.9", "21T02:00:01", "21T21:59:59", "21T22:00:00", "22T01:00:00"];
        let open = times.map(|time| night.is_open(format!("2026-12-{time}+09:00").parse().unwrap()));
        assert_eq!(open, [true, false, false, true, false]);
    }

    #[test]
    fn every_spelling_is_read_and_a_wrong_one_is_named() {
        assert_eq!(["0", "su", "Tue", "saturday"].map(day), [0, 0, 2, 6].map(Some));
        let times = ["19:00", "19", "07:00pm", "7pm", "12am", "19:00:30"].map(|text| time(text).unwrap().to_string());
        assert_eq!(times, ["19:00:00", "19:00:00", "19:00:00", "19:00:00", "00:00:00", "19:00:30"]);
        for (days, start, zone, cause) in
            [("7", "1", "", "day"), ("mo", "13pm", "", "time"), ("mo", "1", "Mars", "zone")]
        {
            assert!(window(&[days], start, "2", zone).unwrap_err().contains(cause));
        }
    }
}
