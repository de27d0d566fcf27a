//! From what a program printed to the error that it stands for.

use refit_model::host::HostError;

/// ssh's exit status for failures of its own.
pub const SSH_FAILED: i32 = 255;
const QUOTED_LINES: usize = 4;
const QUOTED_LINE_CHARS: usize = 300;

pub fn of_ssh(stderr: &str) -> HostError {
    let lines_with = |needles: &[&str]| {
        let lines = stderr.lines().filter(|line| needles.iter().any(|needle| line.contains(needle)));
        last_words(&lines.collect::<Vec<_>>().join("\n"))
    };
    if stderr.contains("Host key verification failed") {
        let said = lines_with(&["Offending", "strict checking", "REVOKED", "verification failed"]);
        let next_step = if stderr.contains("HAS CHANGED") {
            "Find out why it changed before you replace it in known_hosts"
        } else {
            "Log in once with ssh, to the jump host too if there is one, and compare the fingerprint"
        };
        HostError::UntrustedKey(format!("{} {next_step}", said.unwrap_or_default()))
    } else if ["Permission denied (", "Too many authentication failures"].iter().any(|text| stderr.contains(text)) {
        let said = lines_with(&["Identity file", "Load key", "Permission denied (", "Too many authentication"]);
        let next_step = "refit logs in with a key or an agent, and asks for no password or passphrase";
        HostError::LoginRefused(format!("{} ({next_step})", said.unwrap_or_default()))
    } else {
        HostError::Unreachable(last_words(stderr).unwrap_or_else(|| "the connection was lost".to_owned()))
    }
}

/// The last few lines as one, without control characters that would act on a terminal.
pub fn last_words(output: &str) -> Option<String> {
    let clean = |line: &str| line.chars().filter(|c| !c.is_control()).take(QUOTED_LINE_CHARS).collect::<String>();
    let lines = output.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    let mut lines: Vec<String> = lines.take(QUOTED_LINES).map(clean).collect();
    lines.reverse();
    (!lines.is_empty()).then(|| lines.join("; ").replace(".; ", ". "))
}
