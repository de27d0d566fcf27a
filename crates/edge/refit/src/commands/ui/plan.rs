//! What the console makes of a dry run's summary.

use jiff::SignedDuration;
use refit_model::text::counted;
use serde_json::Value;

use crate::view::screen::Run;

/// What is started are the very releases that the plan has shown, also if newer patches have appeared since.
pub fn conclude(run: &mut Run, summary: &Value) {
    let outcome = summary["outcome"].as_str().unwrap_or_default();
    if matches!(outcome, "completed" | "checked") {
        run.starts_to = summary["plan"]["to"].as_str().or(summary["release"].as_str()).map(str::to_owned);
        let through = summary["plan"]["through"].as_array().into_iter().flatten();
        run.through = through.filter_map(Value::as_str).map(str::to_owned).collect();
    }
    let failures = summary["failures"].as_array().into_iter().flatten().map(|failure| &failure["message"]);
    let reasons = failures.chain([&summary["reason"]]).filter_map(Value::as_str);
    let ending = match (outcome, summary["seconds"].as_i64(), summary["forecast"]["evictions"].as_u64()) {
        ("completed", Some(seconds), Some(evictions)) => {
            let evictions = counted(usize::try_from(evictions).unwrap_or(usize::MAX), "eviction");
            format!("in simulation it takes {:#} and {evictions}", SignedDuration::from_secs(seconds))
        }
        _ => reasons.fold(outcome.replace('-', " "), |said, reason| format!("{said}: {reason}")),
    };
    run.log.push_str(&format!("Dry run: {ending}. Nothing was changed.\n"));
}
