//! A command that was pasted with its output, and what it says of that output.

use std::sync::LazyLock;

use refit_model::dossier::ObjectId;
use regex::Regex;

use crate::kinds;

const MAX_COMMAND_BYTES: usize = 1000;

/// Of bash, zsh, fish and PowerShell, as distributions set them up.
static PROMPT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let prompts = [
        r"\[[^\]@ ]+@(?<a>[^\] ]+)[^\]]*\] ?[$#%]",
        r"[A-Za-z0-9._-]+@(?<b>[A-Za-z0-9._-]+)[: ][^$#%>]{0,200}[$#%>]",
        r"(?<c>[A-Za-z0-9._-]+)[: ][~/][^ ]* ?[$#%>]",
        r"(?:ba)?sh-[0-9.]+[$#]",
        r"(?:PS )?[A-Z]:\\[^>]*>",
        r"(?:[~/][^ ]* ?)?[$%❯»λ]",
    ];
    Regex::new(&format!(r"^(?:\([^ )]+\) )?(?:{})(?: +|$)", prompts.join("|"))).ok()
});

const CLIENTS: [&str; 4] = ["kubectl", "oc", "k", "kubectl.exe"];
/// They speak of the machine that they run on.
const HOST_TOOLS: [&str; 4] = ["kubeadm", "journalctl", "systemctl", "rpm-ostree"];
const VERBS: [&str; 9] = ["get", "describe", "logs", "adm", "drain", "upgrade", "status", "events", "debug"];
const FLAGS_WITH_VALUES: [&str; 10] = [
    "-o",
    "--output",
    "-l",
    "--selector",
    "--tail",
    "--since",
    "--kubeconfig",
    "--context",
    "--field-selector",
    "--sort-by",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub line: String,
    pub namespace: String,
    /// The one object that it names.
    pub subject: Option<ObjectId>,
    /// Whether its plain output is the subject's log or description.
    pub is_about_subject: bool,
    pub container: String,
    pub previous: bool,
}

impl Command {
    pub fn at_prompt(text: &str) -> Option<Self> {
        let text = &text[..text.floor_char_boundary(MAX_COMMAND_BYTES)];
        let prompt = PROMPT.as_ref().filter(|prompt| prompt.is_match(text)).and_then(|prompt| prompt.captures(text));
        let host = prompt.iter().flat_map(|found| found.iter().skip(1).flatten()).next().map(|host| host.as_str());
        let line = match &prompt {
            Some(found) => &text[found.get_match().end()..],
            // `#` also begins comments and headings, and some people leave the prompt out.
            None => text.trim_start_matches(['#', '>', '➜', '~', ' ', '`']).trim_end_matches('`'),
        };
        let mut words =
            line.split('|').next().unwrap_or_default().split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let is_preamble =
            |word: &&str| matches!(*word, "sudo" | "-E" | "time" | "watch" | "k3s" | "microk8s") || word.contains('=');
        let tool = words.by_ref().take(4).find(|word| !is_preamble(word)).unwrap_or_default();
        let tool = tool.rsplit('/').next().unwrap_or(tool);
        let is_known = CLIENTS.contains(&tool) || HOST_TOOLS.contains(&tool) || tool == "ansible-playbook";
        let has_arguments = || {
            words
                .clone()
                .next()
                .is_some_and(|word| word.starts_with('-') || VERBS.contains(&word) || word.ends_with(".yml"))
        };
        let is_at_root = text.starts_with("# ")
            && tool.starts_with(char::is_lowercase)
            && words.clone().take(2).any(|word| word.starts_with('-'));
        if prompt.is_none() && !(is_known && has_arguments()) && !is_at_root {
            return None;
        }

        let mut command = Self { line: line.to_owned(), ..Self::default() };
        if CLIENTS.contains(&tool) {
            command.read_arguments(words);
        } else if HOST_TOOLS.contains(&tool) {
            (command.subject, command.is_about_subject) = (host.map(ObjectId::node), true);
        }
        Some(command)
    }

    fn read_arguments<'a>(&mut self, mut words: impl Iterator<Item = &'a str>) {
        let mut plain = Vec::new();
        while let Some(word) = words.next() {
            let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let mut value = || attached.or_else(|| words.next()).unwrap_or_default().to_owned();
            match flag {
                "-n" | "--namespace" => self.namespace = value(),
                "-c" | "--container" => self.container = value(),
                "-p" | "--previous" => self.previous = true,
                _ if FLAGS_WITH_VALUES.contains(&flag) => drop(value()),
                _ if flag.starts_with('-') => {}
                _ => plain.extend(word.splitn(2, '/')),
            }
        }
        let (kind, name) = match plain[..] {
            ["logs", kind, name, ..] if kinds::named(kind).is_some() => (kind, name),
            ["logs", pod, ref container @ ..] => {
                self.container
                    .extend(container.first().filter(|it| self.container.is_empty() && !it.contains('>')).copied());
                ("pod", pod)
            }
            ["get" | "describe", kind, name] => (kind, name),
            ["get" | "describe", kind] if kinds::named(kind) == Some("ClusterVersion") => (kind, "version"),
            ["adm", "node-logs" | "drain", node, ..] | ["drain", node, ..] => ("node", node),
            _ => return,
        };
        self.is_about_subject = plain[0] != "get";
        self.subject = kinds::named(kind)
            .map(|kind| ObjectId::new(kind, if kinds::is_namespaced(kind) { &self.namespace } else { "" }, name));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_shells_prompt_gives_the_same_command() {
        for prompt in [
            "$ ",
            "# ",
            "",
            "[a@b c]# ",
            "a@b:~/x$ sudo ",
            "b ~ # ",
            "❯ ",
            "PS C:\\a b> ",
            "sh-4.4# ",
            "(venv) a@b ~ % ",
        ] {
            let command =
                Command::at_prompt(&format!("{prompt}oc -n=db logs --tail 5 pod/pg-0 -c main -p | grep x")).unwrap();
            assert_eq!(command.subject, Some(ObjectId::new("Pod", "db", "pg-0")), "{prompt}");
            assert_eq!((&*command.container, command.previous), ("main", true), "{prompt}");
        }
    }

    #[test]
    fn comments_prose_and_traces_are_no_commands() {
        for line in ["# the workers", "kubeadm is stuck", "+ kubectl get plan a", "k3s server exited", "100% /var"] {
            assert_eq!(Command::at_prompt(line), None, "{line}");
        }
    }
}
