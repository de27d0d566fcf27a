//! What each rule means: for `refit explain`, and as the page docs/rules.md.

use std::fmt::Write;

use refit_model::{
    Format,
    finding::{Family, Remedy},
};
use serde::Serialize;

use crate::{RULES, api, rehearsal, request, why::CAUSES};

#[derive(Serialize)]
pub struct Explanation {
    format: Format<1>,
    pub rule: &'static str,
    pub family: Family,
    /// The command that reports it.
    pub command: &'static str,
    pub about: &'static str,
    pub waivable: bool,
    /// The surest of the error texts that it knows.
    pub wordings: Vec<&'static str>,
    /// With `{name}` where a finding has the real name.
    pub remedies: Vec<Remedy>,
}

const CHECK: &str = "check";
const REHEARSE: &str = "check --rehearse";
const UPGRADE: &str = "upgrade";
const SHOWN_WORDINGS: usize = 3;

pub fn explanations() -> impl Iterator<Item = Explanation> {
    let checked = |rule, family, command, about, waivable| {
        let (wordings, remedies) = (Vec::new(), Vec::new());
        Explanation { format: Format, rule, family, command, about, waivable, wordings, remedies }
    };
    let of_api = api::RULES.iter().map(move |it| checked(it.name, it.family, CHECK, it.about, true));
    let of_check = RULES.iter().map(move |it| {
        let command = if api::SHARED_RULES.contains(&it.name) { CHECK } else { REHEARSE };
        checked(it.name, it.family, command, it.about, it.waivable)
    });
    let of_rehearsal = rehearsal::RULES.iter().map(move |it| checked(it.name, it.family, REHEARSE, it.about, true));
    let of_request = request::RULES.iter().map(move |it| checked(it.name, it.family, UPGRADE, it.about, true));
    let of_why = CAUSES.iter().map(|cause| Explanation {
        format: Format,
        rule: cause.name,
        family: cause.family,
        command: "why",
        about: cause.about,
        waivable: false,
        wordings: cause.certain.iter().chain(cause.likely).copied().take(SHOWN_WORDINGS).collect(),
        remedies: cause.remedies.iter().map(|step| step.unfilled()).collect(),
    });
    of_api.chain(of_check).chain(of_rehearsal).chain(of_request).chain(of_why)
}

/// As Markdown.
pub fn manual() -> String {
    let mut page =
        "# Rules\n\n`refit explain RULE` prints the same, with the rule's remedies. This page is generated: \
        `REFIT_BLESS=1 cargo test -p refit-diagnose` rewrites it.\n"
            .to_owned();
    for (command, title) in [
        (CHECK, "From the API, in `check` and `upgrade`"),
        (REHEARSE, "From hosts and etcd, in `check --rehearse` and `upgrade`"),
        (UPGRADE, "Before `upgrade` asks a cluster for a release"),
        ("why", "Causes of a stuck upgrade"),
    ] {
        let _ = write!(page, "\n## {title}\n\n| rule | family | meaning |\n|---|---|---|\n");
        let mut rules: Vec<_> = explanations().filter(|it| it.command == command).collect();
        rules.sort_by_key(|it| (it.family.to_string(), it.rule));
        for Explanation { rule, family, about, waivable, .. } in rules {
            let _ =
                writeln!(page, "| `{rule}` | {family} | {about}{} |", if waivable { " It can be waived." } else { "" });
        }
    }
    page
}
