//! What kubeadm would write, from its own dry run.

use refit_model::{
    Snapshot,
    goal::Goal,
    host::HostFacts,
    request::{Trial, TrialOutput},
    step::NewProgram,
};

use super::{
    command::{self, Command, Verb},
    layout::{KUBEADM_BACKUPS, KUBELET_CONFIG, MANIFESTS},
    rollouts::Hop,
};
use crate::FileChange;

/// The first control-plane node's `upgrade apply`, with all of the goal's choices.
pub(super) fn trial(goal: &Goal, snapshot: &Snapshot) -> Option<(String, Trial)> {
    let release = goal.hops.first().filter(|release| release.version > goal.from)?;
    let node = &snapshot.control_plane().next()?.name;
    let host = Hop { goal, earlier: &[], release, snapshot }.host(node).ok()?;
    Some((node.clone(), dry_run(host.new_kubeadm().ok()?, host.upgrade(Verb::Apply))))
}

/// The installed kubeadm's `upgrade node`, which keeps to the version that the cluster has.
pub(super) fn regeneration(goal: &Goal, host: &HostFacts) -> Option<Trial> {
    let kubeadm = NewProgram::Installed(host.programs.get("kubeadm")?.path.clone());
    Some(dry_run(kubeadm, command::upgrade(Verb::Node, &goal.from, &goal.choices)))
}

fn dry_run(program: NewProgram, Command { mut args, files }: Command) -> Trial {
    args.push("--dry-run".to_owned());
    let read = [MANIFESTS, KUBELET_CONFIG].map(String::from).into();
    Trial { program, args, hidden: vec![KUBEADM_BACKUPS.to_owned()], files, read }
}

/// kubeadm prints each file after a line that names it, up to its next `[phase]` line. Some releases indent it.
pub(super) fn changes(output: &TrialOutput) -> Vec<FileChange> {
    let (mut lines, mut changes) = (output.stdout.lines().peekable(), Vec::new());
    while let Some(line) = lines.next() {
        let named = line.split_once("[dryrun] Would write file \"").and_then(|(_, rest)| rest.split_once('"'));
        let Some((path, _)) = named else { continue };
        let content = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with('[')));
        let new: String = content.flat_map(|line| [line.strip_prefix('\t').unwrap_or(line), "\n"]).collect();
        if let Some(old) = output.files.get(path).filter(|old| **old != new) {
            changes.push(FileChange { path: path.to_owned(), old: old.clone(), new });
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_that_would_differ_are_changes() {
        let stdout = "[dryrun] Would upgrade[dryrun] Would write file \"/a\" with content:\nx: 2\ny: 1\n\
                      [dryrun] Would write file \"/b\" with content:\n\tsame\n[upgrade] done\n";
        let files =
            [("/a", "x: 1\ny: 1\n"), ("/b", "same\n")].map(|(path, text)| (path.to_owned(), text.to_owned())).into();
        let changes = changes(&TrialOutput { stdout: stdout.to_owned(), files });
        assert_eq!(changes, [FileChange { path: "/a".into(), old: "x: 1\ny: 1\n".into(), new: "x: 2\ny: 1\n".into() }]);
    }
}
