//! For a change ticket. Text from a cluster passes [`prose`] or [`code`], and so can make no link, tag or heading.

use refit_diagnose::api::Assessment;
use refit_model::finding::Finding;

use super::{Checked, Checks, FLEET_COLUMNS, course, drains};
use crate::view::{findings::grade, page::one_line};

pub fn page(checks: &Checks) -> String {
    let mut blocks = vec!["# Upgrade check".to_owned()];
    if let Checks::Fleet { clusters, .. } = checks {
        blocks.push(table(FLEET_COLUMNS, clusters.iter().map(Checked::row)));
    }
    for checked in checks.clusters() {
        blocks.push(format!("## {}", prose(&checked.cluster)));
        blocks.push(format!("**{}.** {}", checked.verdict_name(), prose(&checked.tally())));
        blocks.extend(checked.assessment.iter().flat_map(details));
    }
    blocks.join("\n\n") + "\n"
}

fn details(assessment: &Assessment) -> Vec<String> {
    let mut blocks = vec![format!("- Upgrade: {}\n- Drains: {}", prose(&course(assessment)), drains(assessment))];
    for group in assessment.findings.chunk_by(|a, b| (a.rule, grade(a)) == (b.rule, grade(b))) {
        blocks.extend(group.first().map(|first| format!("### {}: `{}`", grade(first).1, first.rule)));
        blocks.extend(group.iter().flat_map(finding));
    }
    blocks.push("### Not checked".to_owned());
    blocks.push(table(
        ["what", "what would allow it"],
        assessment.unchecked.iter().map(|it| [it.what.clone(), it.remedy.clone()]),
    ));
    blocks
}

fn finding(finding: &Finding) -> Vec<String> {
    let mut blocks = vec![format!("**{}**: {}", prose(&finding.subject.to_string()), prose(&finding.summary))];
    let evidence = finding.evidence.iter().map(|it| {
        let line = it.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: {}", it.source, it.text)
    });
    blocks.extend((!finding.evidence.is_empty()).then(|| code("text", evidence)));
    for remedy in finding.remedies.iter().filter(|_| !finding.waived) {
        blocks.push(format!("Remedy{}: {}", if remedy.disruptive { " (disruptive)" } else { "" }, prose(&remedy.text)));
        blocks.extend(remedy.command.clone().map(|command| code("sh", [command])));
        blocks.extend(remedy.undo.iter().flat_map(|undo| ["To undo it:".to_owned(), code("sh", [undo.clone()])]));
    }
    blocks
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|row| row.map(|cell| prose(&cell)).join(" | "));
    let lines = [header.join(" | ").to_lowercase(), ["---"; N].join(" | ")].into_iter().chain(rows);
    lines.map(|line| format!("| {line} |")).collect::<Vec<_>>().join("\n")
}

/// For the middle of a line.
fn prose(text: &str) -> String {
    let mut escaped = String::new();
    for c in one_line(text).chars() {
        if r"\`*_[]<>|~&#!$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    // GitHub and GitLab make links of bare addresses.
    escaped.replace("://", r"\://").replace("www.", r"www\.")
}

fn code(language: &str, lines: impl IntoIterator<Item = String>) -> String {
    let text = lines.into_iter().map(|line| one_line(&line)).collect::<Vec<_>>().join("\n");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}
