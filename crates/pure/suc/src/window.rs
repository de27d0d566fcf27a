//! `spec.window`.

use jiff::{Timestamp, civil::Time, tz::TimeZone};
use refit_model::window::{day, day_of, time, zone};

use crate::plan::WindowSpec;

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
        let days = spec.days.iter().map(|text| day(text)).collect::<Result<_, _>>()?;
        Ok(Self { days, start: time(&spec.start_time)?, end: time(&spec.end_time)?, zone: zone(&spec.time_zone)? })
    }

    /// One that wraps midnight is open at both ends of each of its days, and not on the morning after.
    pub fn is_open(&self, now: Timestamp) -> bool {
        let local = self.zone.to_datetime(now);
        let second = |time: Time| (time.hour(), time.minute(), time.second());
        let (has_begun, has_not_ended) =
            (second(local.time()) >= second(self.start), second(local.time()) <= second(self.end));
        let is_within = if self.start <= self.end { has_begun && has_not_ended } else { has_begun || has_not_ended };
        is_within && self.days.contains(&day_of(local.date()))
    }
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
        assert_eq!(["0", "su", "Tue", "saturday"].map(day), [0, 0, 2, 6].map(Ok));
        let times = ["19:00", "19", "07:00pm", "7pm", "12am", "19:00:30"].map(|text| time(text).unwrap().to_string());
        assert_eq!(times, ["19:00:00", "19:00:00", "19:00:00", "19:00:00", "00:00:00", "19:00:30"]);
        for (days, start, zone, cause) in
            [("7", "1", "", "day"), ("mo", "13pm", "", "time"), ("mo", "1", "Mars", "zone")]
        {
            assert!(window(&[days], start, "2", zone).unwrap_err().contains(cause));
        }
    }
}
