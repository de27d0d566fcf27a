//! A file that a package owns is never copied over: the package manager would not know, and would undo it one day.

use refit_model::finding::Family;

use crate::{
    Context, Rule,
    report::{Report, node},
};

pub(super) const RULE: Rule =
    Rule { name: "package-owns-program", family: Family::HostNotWritable, waivable: false, watched: false, check };

fn check(context: &Context<'_>) -> Vec<Report> {
    context
        .hosts_to_upgrade()
        .filter_map(|(name, host)| {
            let (path, package) =
                host.programs.values().find_map(|program| Some((&program.path, program.package.as_ref()?)))?;
            let summary = format!("{path} on {name} belongs to the package {} {}", package.name, package.version);
            Some(
                Report::blocker(node(name), summary)
                    .remedy("this refit upgrades plain binaries only; use the package manager"),
            )
        })
        .collect()
}
