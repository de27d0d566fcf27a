//! Remedies, from templates and the names that a finding knows. What is not known is left out, never guessed.

use std::borrow::Cow;

use refit_model::finding::Remedy;

use super::names::Names;
use crate::text::shell::quote;

/// `{name}` is filled in, shell-quoted in commands. `kubectl` becomes `oc` on OpenShift.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    text: &'static str,
    command: &'static str,
    undo: &'static str,
    on_node: bool,
    disruptive: bool,
    /// A name without which the step does not apply.
    only_with: &'static str,
}

/// Advice without a command.
pub(crate) const fn say(text: &'static str) -> Step {
    run(text, "")
}

pub(crate) const fn run(text: &'static str, command: &'static str) -> Step {
    Step { text, command, undo: "", on_node: false, disruptive: false, only_with: "kubectl" }
}

/// A command for root on the node.
pub(crate) const fn on_node(text: &'static str, command: &'static str) -> Step {
    Step { on_node: true, ..run(text, command) }
}

impl Step {
    pub const fn undo(self, undo: &'static str) -> Self {
        Self { undo, ..self }
    }

    pub const fn disruptive(self) -> Self {
        Self { disruptive: true, ..self }
    }

    pub const fn only_with(self, only_with: &'static str) -> Self {
        Self { only_with, ..self }
    }

    pub fn unfilled(&self) -> Remedy {
        let [command, undo] = [self.command, self.undo].map(|it| (!it.is_empty()).then(|| it.to_owned()));
        let place = if self.on_node { "on the node, " } else { "" };
        Remedy { text: format!("{place}{}", self.text), command, undo, disruptive: self.disruptive }
    }

    /// `None` if it needs a name that is not known.
    pub fn fill(&self, names: &Names) -> Option<Remedy> {
        names.get(self.only_with)?;
        let command = |template: &str| match template {
            "" => Some(None),
            _ => self.command_line(template, names).map(Some),
        };
        let place = if self.on_node && names.get("node").is_none() { "on the node, " } else { "" };
        Some(Remedy {
            text: format!("{place}{}", fill(self.text, names, |name| Some(name.into()))?),
            command: command(self.command)?,
            undo: command(self.undo)?,
            disruptive: self.disruptive,
        })
    }

    fn command_line(&self, template: &str, names: &Names) -> Option<String> {
        let mut template = template.replace("kubectl ", "{kubectl} ");
        // A table without namespaces is of the user's own, and a pod of one container needs none named.
        for (key, option) in [("namespace", " -n {namespace}"), ("container", " -c {container}")] {
            if names.get(key).is_none() {
                template = template.replace(option, "");
            }
        }
        let line = fill(&template, names, quote)?;
        match names.get("node") {
            Some(node) if self.on_node => {
                let user = if names.get("openshift").is_some() { "core@" } else { "" };
                Some(format!("ssh {} {}", quote(&format!("{user}{node}"))?, quote(&format!("sudo {line}"))?))
            }
            _ if self.on_node => Some(format!("sudo {line}")),
            _ => Some(line),
        }
    }
}

/// Braces around anything but a word are left alone, so that a template can hold JSON.
pub(super) fn fill(template: &str, names: &Names, write: impl Fn(&str) -> Option<Cow<'_, str>>) -> Option<String> {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('{') {
        filled += before;
        match after.split_once('}').filter(|(key, _)| key.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')) {
            Some((key, after)) => {
                filled += &write(names.get(key)?)?;
                rest = after;
            }
            None => {
                filled.push('{');
                rest = after;
            }
        }
    }
    Some(filled + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(pairs: &[(&'static str, &str)]) -> Names {
        let mut names = Names::default();
        pairs.iter().chain(&[("kubectl", "oc")]).for_each(|(key, value)| names.learn(key, value));
        names
    }

    #[test]
    fn a_name_stays_one_word_here_and_on_the_node() {
        let path = "/etc/a b; $(reboot) 'c'";
        let remedy = on_node("look", "ls -l {path}").fill(&names(&[("node", "w;1"), ("path", path)])).unwrap();
        let local = shlex::split(&remedy.command.unwrap()).unwrap();
        assert_eq!(local[..2], ["ssh", "w;1"]);
        assert_eq!(shlex::split(&local[2]).unwrap(), ["sudo", "ls", "-l", path]);
    }

    #[test]
    fn a_step_whose_names_are_missing_is_left_out() {
        let step = run("look", r#"kubectl -n {namespace} patch pod {pod} -p '{"a":{"b":1}}'"#);
        assert!(step.fill(&names(&[("pod", "--all")])).is_none());
        let command = step.fill(&names(&[("pod", "web")])).unwrap().command.unwrap();
        assert_eq!(command, r#"oc patch pod web -p '{"a":{"b":1}}'"#);
    }
}
