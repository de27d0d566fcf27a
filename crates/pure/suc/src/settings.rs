//! The old controller's settings, from the same variables.

use std::str::FromStr;

use jiff::SignedDuration;

use crate::rules::duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Names the leader's Lease, and is a label of every Job.
    pub controller: String,
    /// 0 is none.
    pub deadline_seconds: i64,
    pub max_deadline_seconds: i64,
    pub backoff_limit: i32,
    pub image_pull_policy: String,
    pub privileged: bool,
    pub pod_replacement_policy: String,
    pub ttl_seconds: i64,
    pub polling_interval: SignedDuration,
}

impl Settings {
    /// With a complaint about each value that cannot be read, and that gives way to the default.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> (Self, Vec<String>) {
        let mut reader = Reader { variable, complaints: Vec::new() };
        let one_of = |choices: &'static [&str]| |text: &str| choices.contains(&text).then(|| text.to_owned());
        let settings = Self {
            controller: reader.get("CONTROLLER_NAME", any, "system-upgrade-controller".to_owned()),
            deadline_seconds: reader.get("JOB_ACTIVE_DEADLINE_SECONDS", any, 600),
            max_deadline_seconds: reader.get("JOB_ACTIVE_DEADLINE_SECONDS_MAX", any, 0),
            backoff_limit: reader.get("JOB_BACKOFF_LIMIT", any, 2),
            image_pull_policy: reader.get(
                "JOB_IMAGE_PULL_POLICY",
                one_of(&["Always", "IfNotPresent", "Never"]),
                "IfNotPresent".to_owned(),
            ),
            privileged: reader.get("JOB_PRIVILEGED", switch, true),
            pod_replacement_policy: reader.get(
                "JOB_POD_REPLACEMENT_POLICY",
                one_of(&["Failed", "TerminatingOrFailed"]),
                "TerminatingOrFailed".to_owned(),
            ),
            ttl_seconds: reader.get("JOB_TTL_SECONDS_AFTER_FINISH", any, 900),
            polling_interval: reader.get(
                "PLAN_POLLING_INTERVAL",
                |text| duration(text).filter(|interval| interval.as_secs() > 60),
                SignedDuration::from_mins(15),
            ),
        };
        (settings, reader.complaints)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::read(|_| None).0
    }
}

struct Reader<F> {
    variable: F,
    complaints: Vec<String>,
}

impl<F: Fn(&str) -> Option<String>> Reader<F> {
    fn get<T>(&mut self, name: &str, parse: impl Fn(&str) -> Option<T>, default: T) -> T {
        let name = format!("SYSTEM_UPGRADE_{name}");
        let Some(text) = (self.variable)(&name).filter(|text| !text.trim().is_empty()) else { return default };
        parse(text.trim()).unwrap_or_else(|| {
            self.complaints.push(format!("{name} cannot be {text:?}, so it has its default"));
            default
        })
    }
}

fn any<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

pub(crate) fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Some(true),
        "0" | "f" | "false" => Some(false),
        _ => None,
    }
}
