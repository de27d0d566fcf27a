//! The examples at the end of each command's help. A test parses them.

use clap::Command;

const EXAMPLES: &[&str] = &[
    "check",
    "check --to 1.34 --rehearse --inventory hosts.ini",
    "check --to 4.9 --from must-gather.tar.gz",
    "check --context prod --context staging -o markdown",
    "check --machine-config 50-chrony.yaml",
    "upgrade --to 1.34 --inventory hosts.ini --dry-run",
    "upgrade --to v1.34.3 --inventory hosts.ini --backup-to /mnt/backups",
    "upgrade --channel stable --max-unavailable 10% --by-zone --canaries 2",
    "status --watch",
    "status -o html > status.html",
    "why",
    "why must-gather.tar.gz notes.txt",
    "why - < kubelet.log",
    "why -o html > ticket.html",
    "gather --anonymize",
    "explain",
    "explain probe-kills",
    "ui --inventory hosts.ini --backup-to /mnt/backups",
    "ui --read-only --port 8001",
    "ui --from must-gather.tar.gz",
    "pause",
    "resume",
    "retry",
    "retry worker-3",
    "skip worker-3",
    "abort",
    "rollback --dry-run",
    "rollback --confirm-restore prod --identity key.txt",
    "etcd status --inventory hosts.ini",
    "etcd backup --inventory hosts.ini --backup-to s3://vault/prod --encrypt-to recipients.txt",
    "etcd verify snapshot.db",
    "etcd restore snapshot.db --inventory hosts.ini --dry-run",
    "etcd restore s3://vault/cluster-6959097001d1/20261225T054123Z-manual --identity key.txt",
    "etcd defrag --inventory hosts.ini --dry-run",
    "etcd upgrade --to v3.5.32 --inventory hosts.ini",
    "release new 2.1.0 --manifests addons/ --kubernetes v1.34.3 --previous 2.0.4 --dir releases/2.1.0",
    "release sign releases/2.1.0 --key cosign.key",
    "release verify registry.example.com/release:2.1.0 --key cosign.pub",
    "graph serve --releases releases/ --data graph-data/",
    "graph lint --data graph-data/ --releases releases/ --strict",
    "graph path --graph https://updates.example.com/graph --channel stable-1.3 --from 1.2.0 --to 1.3.4",
    "install --image registry.example.com/refit:0.1.0 -- --backup-to s3://vault/prod",
    "install --image registry.example.com/refit:0.1.0 --dry-run -o yaml",
    "uninstall --namespace system-upgrade",
    "image registry.example.com/refit:0.1.0 --push",
    "operator --observe",
    "completion bash >> ~/.bash_completion",
];

/// `path` has the words that lead to the command, each with a space after it.
pub fn add_to(command: Command, path: &str) -> Command {
    if command.has_subcommands() {
        return command.mut_subcommands(|inner| {
            let path = format!("{path}{} ", inner.get_name());
            add_to(inner, &path)
        });
    }
    let own = EXAMPLES.iter().filter(|example| format!("{example} ").starts_with(path));
    let lines = String::from_iter(own.map(|example| format!("\n  refit {example}")));
    let before = command.get_after_help().map(|text| format!("{text}\n\n")).unwrap_or_default();
    if lines.is_empty() { command } else { command.after_help(format!("{before}Examples:{lines}")) }
}
