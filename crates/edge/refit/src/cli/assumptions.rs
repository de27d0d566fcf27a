//! The times that a dry run goes by.

use clap::{Args, ValueEnum};
use refit_sim::{Span, Timings};

use super::policy::duration;

#[derive(Args)]
pub struct AssumptionArgs {
    /// How long --dry-run takes a thing to last, as in step=20s..1m: stage, step, pod-start or pod-stop; may be repeated
    #[arg(long, value_name = "WHAT=DURATION[..DURATION]", value_delimiter = ',', value_parser = assumption)]
    assume: Vec<(Lasting, Span)>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Lasting {
    Stage,
    Step,
    PodStart,
    PodStop,
}

impl AssumptionArgs {
    pub fn timings(&self) -> Timings {
        let mut timings = Timings::default();
        for (what, span) in &self.assume {
            *match what {
                Lasting::Stage => &mut timings.stage,
                Lasting::Step => &mut timings.step,
                Lasting::PodStart => &mut timings.pod_start,
                Lasting::PodStop => &mut timings.pod_stop,
            } = *span;
        }
        timings
    }
}

fn assumption(text: &str) -> Result<(Lasting, Span), String> {
    let (name, value) = text.split_once('=').ok_or("expected WHAT=DURATION, such as pod-start=2s..20s")?;
    let what = Lasting::from_str(name, true).map_err(|_| "it takes stage, step, pod-start and pod-stop")?;
    let (one, other) = value.split_once("..").unwrap_or((value, value));
    let (one, other) = (duration(one)?.unsigned_abs(), duration(other)?.unsigned_abs());
    Ok((what, Span(one.min(other), one.max(other))))
}
