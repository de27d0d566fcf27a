//! Picks from a program's output the few words that say why it failed. They end up in the cluster and on terminals.

use refit_model::text::printable;

use super::logrus::{self, Level};

const MAX_LINES: usize = 5;
const MAX_LINE_CHARS: usize = 600;
const MASK: &str = "<masked>";

/// The end of the output, from its last headline error if that is near.
pub fn last_words(output: &str) -> Option<String> {
    let lines = telling_lines(output);
    let last = &lines[lines.len().saturating_sub(MAX_LINES)..];
    let is_headline =
        |line: &&str| ["error", "Error", "panic:", "fatal", "ctr: "].iter().any(|word| line.starts_with(word));
    let shown = &last[last.iter().rposition(is_headline).unwrap_or(0)..];
    (!shown.is_empty()).then(|| shown.iter().map(|line| presentable(line)).collect::<Vec<_>>().join(" | "))
}

/// The last line of a log that tells of an error, or else simply the last. Errors that the program says it is
/// ignoring are passed over: a worker's kubelet logs one every second if it has no folder of static pods.
pub fn last_error(log: &str) -> Option<String> {
    if let Some(message) = gravest_message(log) {
        return Some(presentable(&message));
    }
    let mut lines = telling_lines(log);
    lines.retain(|line| !line.contains(", ignoring"));
    let is_error =
        |line: &&&str| ["err", "fail", "fatal", "panic"].iter().any(|word| line.to_lowercase().contains(word));
    lines.iter().rfind(is_error).or(lines.last()).map(|line| presentable(line))
}

/// Of a program that logs with logrus: the last of its gravest lines, or if it is only waiting, what for. The errors of
/// the programs inside it and before it are mostly noise, and so is what its last run said on being stopped.
fn gravest_message(log: &str) -> Option<String> {
    let is_crash = |line: &&str| ["panic: ", "fatal error: "].iter().any(|start| line.starts_with(start));
    let mut messages: Vec<_> = log.lines().filter_map(logrus::parse).collect();
    messages.retain(|(level, message)| *level > Level::Debug && !message.contains("context canceled"));
    let (level, message) = messages.into_iter().max_by_key(|(level, _)| *level)?;
    Some(log.lines().rfind(is_crash).filter(|_| level < Level::Fatal).map_or(message, str::to_owned))
}

fn telling_lines(output: &str) -> Vec<&str> {
    let lines: Vec<&str> = output.lines().map(str::trim).collect();
    let mut telling = Vec::new();
    for (index, &line) in lines.iter().enumerate() {
        // A frame of a Go stack trace is a function's name, and then its place in the source.
        let is_frame = is_source_place(line) || lines.get(index + 1).is_some_and(|next| is_source_place(next));
        let is_noise = line.is_empty() || line.starts_with("goroutine ") || line.starts_with("To see the stack trace");
        match split_klog(line) {
            _ if is_frame || is_noise => {}
            Some(('E' | 'F', message)) => telling.push(message),
            Some(_) => {}
            None => telling.push(line),
        }
    }
    telling.dedup();
    telling
}

/// `k8s.io/kubernetes/cmd/kubeadm/app/cmd/upgrade/apply.go:117 +0x1d`
fn is_source_place(line: &str) -> bool {
    let mut words = line.split(' ');
    let place = words.next().and_then(|word| word.rsplit_once(':'));
    place.is_some_and(|(file, line)| (file.ends_with(".go") || file.ends_with(".s")) && line.parse::<u32>().is_ok())
        && words.all(|word| word.contains("0x"))
}

/// The level and the message of `E1225 05:41:21.123456 812 run.go:72] message`.
fn split_klog(line: &str) -> Option<(char, &str)> {
    let level = line.chars().next().filter(|level| "IWEF".contains(*level))?;
    line.get(1..5).filter(|date| date.bytes().all(|byte| byte.is_ascii_digit()))?;
    Some((level, line.split_once("] ")?.1))
}

fn presentable(line: &str) -> String {
    let masked = mask_secrets(&mask_join_tokens(&mask_logins(line)));
    let mut shown: String = printable(&masked).chars().take(MAX_LINE_CHARS).collect();
    if masked.chars().count() > MAX_LINE_CHARS {
        shown.push('…');
    }
    shown
}

/// Package managers quote a repository's URL whole.
fn mask_logins(line: &str) -> String {
    let mut pieces = line.split("://");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |masked, rest| match rest.split(['/', ' ']).next().and_then(|authority| authority.rfind('@')) {
        Some(at) => format!("{masked}://{MASK}{}", &rest[at..]),
        None => format!("{masked}://{rest}"),
    })
}

/// `K10<the CA's hash>::<user>:<password>`
fn mask_join_tokens(line: &str) -> String {
    let masked = |word: &str| match word.split_once("::") {
        Some((hash, _)) if hash.contains("K10") => format!("{hash}::{MASK}"),
        _ => word.to_owned(),
    };
    line.split(' ').map(masked).collect::<Vec<_>>().join(" ")
}

fn mask_secrets(line: &str) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"._-+".contains(c);
    let (mut masked, mut announced) = (String::new(), false);
    for piece in line.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let separator = &piece[word.len()..];
        let is_secret = !word.is_empty() && (announced || looks_like_token(word.trim_end_matches('.')));
        masked.extend([if is_secret { MASK } else { word }, separator]);
        if !word.is_empty() {
            announced = announces_secret(&word.to_lowercase(), separator);
        }
    }
    masked
}

/// `Bearer …`, `--token …`, `password=…`
fn announces_secret(word: &str, separator: &str) -> bool {
    let names_secret = ["token", "password", "secret", "certificate-key"].iter().any(|name| word.ends_with(name));
    word == "bearer" || names_secret && (separator == "=" || word.starts_with("--"))
}

/// A bootstrap token, or a JSON web token.
fn looks_like_token(word: &str) -> bool {
    let is_part = |part: &str, length| part.len() == length && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    word.split_once('.').is_some_and(|(id, secret)| is_part(id, 6) && is_part(secret, 16) || id.starts_with("eyJ"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_in_a_url_is_masked_and_a_digest_is_not() {
        let shown = presentable("no https://ops:hunter2@mirror/a, nor docker://mirror/a@sha256:1");
        assert_eq!(shown, format!("no https://{MASK}@mirror/a, nor docker://mirror/a@sha256:1"));
    }

    #[test]
    fn a_stack_trace_and_klog_chatter_do_not_hide_the_error() {
        let output = "[preflight] Running pre-flight checks.\n\
            error execution phase preflight: [preflight] Some fatal errors occurred:\n\
            \t[ERROR CreateJob]: did not complete in 15s\n\
            I1225 05:41:21.123456     812 health.go:72] deleting the job\n\
            goroutine 1 [running]:\n\
            k8s.io/kubernetes/cmd/kubeadm/app.Run()\n\
            \tk8s.io/kubernetes/cmd/kubeadm/app/kubeadm.go:47 +0x1d\n\
            runtime.goexit\n\
            \truntime/asm_amd64.s:1700\n\
            To see the stack trace of this error execute with --v=5 or higher\n";
        assert_eq!(
            last_words(output).unwrap(),
            "error execution phase preflight: [preflight] Some fatal errors occurred: | \
             [ERROR CreateJob]: did not complete in 15s"
        );
    }

    #[test]
    fn a_units_error_is_found_behind_its_usage_text() {
        let log =
            "E1225 05:41:21.123456 812 run.go:72] \"command failed\" err=\"unknown flag: --x\"\nUsage:\n kubelet\n";
        assert_eq!(last_error(log).unwrap(), "\"command failed\" err=\"unknown flag: --x\"");
    }

    #[test]
    fn an_error_that_is_ignored_does_not_hide_the_one_before() {
        let log = "E1225 11:45:48.783297 4587 kubelet.go:3117] \"Container runtime network not ready\"\n\
            E1225 11:45:49.695250 4587 file_linux.go:61] \"Unable to read config path\" err=\"path does not exist, ignoring\"\n";
        assert_eq!(last_error(log).unwrap(), "\"Container runtime network not ready\"");
    }

    #[test]
    fn logrus_gives_its_gravest_line_or_what_it_waits_for() {
        let said = |level, message| format!("time=\"2025-12-25T11:45:48Z\" level={level} msg=\"{message}\"\n");
        let noise = said("fatal", "apiserver exited: context canceled")
            + "Failed to get unit file state for nm-cloud-setup.service: No such file or directory\n"
            + &said("info", "Waiting for the server")
            + "{\"level\":\"warn\",\"msg\":\"retrying\",\"error\":\"rpc error\"}\n"
            + "E1225 11:45:49.695250 4587 memcache.go:287] couldn't get resource list\n";
        assert_eq!(last_error(&noise).unwrap(), "Waiting for the server");
        let fatal = said("fatal", r#"bad \"K10ab::server:hunter2\" here"#) + &said("error", "later") + &noise;
        assert_eq!(last_error(&fatal).unwrap(), "bad \"K10ab::<masked> here");
        assert_eq!(last_error(&format!("panic: nil map\n{noise}")).unwrap(), "panic: nil map");
    }

    #[test]
    fn tokens_are_masked_and_other_words_are_not() {
        let line =
            "token abcdef.0123456789abcdef. Bearer x1 --token y2 password=\"z3\" eyJh.eyJz.c2ln é registry.example/a";
        assert_eq!(
            last_words(line).unwrap(),
            "token <masked> Bearer <masked> --token <masked> password=\"<masked>\" <masked> é registry.example/a"
        );
    }

    #[test]
    fn endless_output_gives_a_bounded_excerpt() {
        let output: String = (0..100).map(|n| format!("{n}{}\n", "é".repeat(5000))).collect();
        assert!(last_words(&output).unwrap().chars().count() < MAX_LINES * (MAX_LINE_CHARS + 5));
    }
}
