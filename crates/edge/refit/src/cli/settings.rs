//! Options from three places: the flags, then a settings file, then what this machine remembers of the upgrade under
//! way. All three are turned into flags, so every option can come from anywhere and is checked by the same parser.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fmt::Display,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, parser::ValueSource};
use refit_model::{Version, backup::ClusterIdentity, version::VersionRequest};
use refit_store::Recipients;
use serde_json::Value;

use super::{Cli, ClusterArgs, Command, UpgradeArgs, yaml_file::read_mapping};
use crate::places;

/// These are about one run, and not about the upgrade.
const NOT_REMEMBERED: [&str; 10] = [
    "confirm-restore",
    "fenced",
    "identity",
    "yes",
    "dry-run",
    "ask-become-pass",
    "output",
    "config",
    "kubeconfig",
    "context",
];

/// What a rollback, and the `resume` after one, still need once the upgrade is over.
const OUTLASTING: [&str; 7] =
    ["inventory", "node-binary", "backup-to", "encrypt-to", "keep-backups", "machines-kubeconfig", "machines-context"];

/// In each list, any one outranks all of a weaker source.
const TARGETS: [&str; 2] = ["to", "channel"];
const SCOPES: [&str; 3] = ["control-plane-only", "nodes", "node-selector"];

/// Has the flags of `refit ui`, for the commands that it runs. Arguments would be there for all users to read.
pub const CONSOLE_FLAGS: &str = "REFIT_CONSOLE_FLAGS";

/// Values by the flag's long name. Paths are absolute, and a switch that is on is `true`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<String, Vec<String>>);

/// Exits by itself on `--help` and on bad flags. For `refit ui` the settings are the flags alone, since the commands
/// that it runs find the others themselves.
pub fn read() -> Result<(Cli, Settings)> {
    let mut argv: Vec<OsString> = env::args_os().collect();
    let mut root = Cli::command().ignore_errors(true);
    root.build();
    let Ok(matches) = root.clone().try_get_matches_from(&argv) else {
        return Ok((parse(argv), Settings::default()));
    };
    let (command, leaf) = innermost(&root, &matches);
    let flags = Settings::of_flags(command, leaf)?;

    let of_console = env::var(CONSOLE_FLAGS).ok().map(|json| serde_json::from_str(&json).map(Settings));
    let of_console =
        of_console.transpose().with_context(|| format!("{CONSOLE_FLAGS} is for `refit ui` to set; unset it"))?;
    let mut settings = flags.clone().or(of_console.clone().unwrap_or_default());
    if let Some(path) = settings.one("config").map(PathBuf::from) {
        let mut of_file = Settings::of_file(&path, &root)?;
        // To `etcd upgrade` and `graph path` these mean something else.
        let is_nested = matches.subcommand().is_some_and(|(_, inner)| inner.subcommand().is_some());
        of_file.0.retain(|name, _| !is_nested || !matches!(&**name, "to" | "channel" | "from"));
        settings = settings.or(of_file);
    }
    let reads_files = matches!(leaf.try_get_raw("paths"), Ok(Some(_)))
        || argument(command, "from").is_some() && settings.one("from").is_some();
    // An upgrade or a check does only what its own command says, but a button has no flags to repeat.
    if (of_console.is_some() || !matches!(command.get_name(), "upgrade" | "check" | "operator"))
        && !reads_files
        && argument(command, "inventory").is_some()
    {
        settings = settings.clone().or(settings.remembered(command.get_name())?);
    }
    let end = argv.iter().position(|word| word == "--").unwrap_or(argv.len());
    argv.splice(
        end..end,
        settings.as_flags(command, |name, value| !flags.0.get(name).is_some_and(|given| given.contains(value))),
    );
    Ok((parse(argv), if command.get_name() == "ui" { flags } else { settings }))
}

fn parse(argv: Vec<OsString>) -> Cli {
    Cli::from_arg_matches(&super::command().get_matches_from(argv)).unwrap_or_else(|error| error.exit())
}

impl Settings {
    fn of_flags(command: &clap::Command, matches: &ArgMatches) -> Result<Self> {
        let mut settings = Self::default();
        for arg in command.get_arguments() {
            let id = arg.get_id().as_str();
            if let (Some(name), Ok(Some(values))) = (arg.get_long(), matches.try_get_raw(id))
                && matches.value_source(id) == Some(ValueSource::CommandLine)
            {
                settings.set(name, values.map(|value| value.to_string_lossy().into_owned()), Path::new("."))?;
            }
        }
        Ok(settings)
    }

    /// It may hold the options of several commands. Its paths count from its own folder.
    fn of_file(path: &Path, root: &clap::Command) -> Result<Self> {
        let mut settings = Self::default();
        for (key, value) in read_mapping(path)? {
            let name = key.to_lowercase().replace('_', "-");
            let Some(arg) =
                root.get_subcommands().find_map(|command| argument(command, &name)).filter(|_| name != "config")
            else {
                bail!(
                    "{}: there is no option {key:?}; the keys are the long flags of `refit upgrade --help`",
                    path.display()
                );
            };
            let values = values_of(arg, value).with_context(|| format!("{}: {key}", path.display()))?;
            settings.set(&name, values, path.parent().unwrap_or(path))?;
        }
        Ok(settings)
    }

    fn remembered(&self, command: &str) -> Result<Self> {
        let also_afterwards = matches!(command, "rollback" | "resume");
        let cluster = ClusterArgs {
            kubeconfig: self.one("kubeconfig").map(PathBuf::from),
            context: self.one("context").map(str::to_owned).into_iter().collect(),
        };
        // A bad kubeconfig is reported by the command, once its flags have passed.
        let Ok(identity) = refit_cluster::identify(cluster.options()) else { return Ok(Self::default()) };
        let Some((mut options, record)) = refit_store::remembered_settings(&places::state()?, &identity)? else {
            return Ok(Self::default());
        };
        // Another machine may have ended it, and the next upgrade must not inherit its waivers.
        let is_over = record.completed || matches!(command, "upgrade" | "check") && !self.aim_at(record.goal.target());
        // A restore stops the API, and with it the way through pods.
        options.retain(|name, _| name != "via" || !matches!(command, "rollback" | "restore"));
        options.retain(|name, _| !is_over || also_afterwards && OUTLASTING.contains(&name.as_str()));
        Ok(Self(options))
    }

    fn aim_at(&self, target: &Version) -> bool {
        self.one("to").and_then(|to| to.parse::<VersionRequest>().ok()).is_some_and(|to| to.admits(target))
    }

    /// So that `status`, `retry` and the others need no flags until the upgrade is over.
    pub fn remember(&self, cluster: &ClusterIdentity) -> Result<()> {
        let mut lasting = self.0.clone();
        lasting.retain(|name, _| !NOT_REMEMBERED.contains(&name.as_str()));
        Ok(refit_store::remember_settings(&places::state()?, cluster, lasting)?)
    }

    /// Whether they say which upgrade to run, as those that are remembered do.
    pub fn describe_an_upgrade(&self) -> bool {
        TARGETS.iter().any(|name| self.0.contains_key(*name))
    }

    /// The `refit upgrade` that goes on to `target` with these settings, without asking.
    pub fn continuation(&self, target: &impl Display) -> Result<Box<UpgradeArgs>> {
        let root = Cli::command();
        let upgrade = root.find_subcommand("upgrade").context("there is no upgrade command")?;
        let fixed = ["refit", "upgrade", "--yes", "--to", &target.to_string()].map(OsString::from);
        let flags = self.as_flags(upgrade, |name, _| !TARGETS.contains(&name) && !matches!(name, "yes" | "dry-run"));
        match Cli::try_parse_from(fixed.into_iter().chain(flags))
            .context("the upgrade's settings are no longer valid")?
            .command
        {
            Command::Upgrade(args) => Ok(args),
            _ => bail!("the settings do not describe an upgrade"),
        }
    }

    /// For [`CONSOLE_FLAGS`]. The context is fixed, since the kubeconfig's current one may change.
    pub fn for_buttons(&self, context: Option<String>) -> Result<String> {
        let mut flags = self.0.clone();
        flags.retain(|name, _| !matches!(&**name, "to" | "output" | "port" | "read-only"));
        flags.extend(context.map(|name| ("context".to_owned(), vec![name])));
        Ok(serde_json::to_string(&flags)?)
    }

    fn one(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.last().map(String::as_str)
    }

    /// Lists add up, so that one more gate does not drop the others.
    fn or(mut self, mut weaker: Self) -> Self {
        weaker.0.retain(|name, _| !(TARGETS.contains(&name.as_str()) && self.describe_an_upgrade()));
        let has_scope = SCOPES.iter().any(|name| self.0.contains_key(*name));
        weaker.0.retain(|name, _| !(SCOPES.contains(&name.as_str()) && has_scope));
        for (name, values) in weaker.0 {
            let identity = |value: &String| match name.as_str() {
                "encrypt-to" | "fenced" | "from" | "gate" | "gate-query" | "identity" | "plain-http"
                | "release-key" | "waive" => value.clone(),
                "deadline" | "node-binary" => value.split('=').next().unwrap_or_default().to_lowercase(),
                _ => String::new(),
            };
            let own = self.0.entry(name.clone()).or_default();
            let given: Vec<_> = own.iter().map(identity).collect();
            own.extend(values.into_iter().filter(|value| !given.contains(&identity(value))));
        }
        self
    }

    fn set(&mut self, name: &str, values: impl IntoIterator<Item = String>, folder: &Path) -> Result<()> {
        let anchored = |path: &str| -> Result<String> {
            let in_home = path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
            Ok(path::absolute(in_home.unwrap_or_else(|| folder.join(path)))?.to_string_lossy().into_owned())
        };
        let values = values.into_iter().map(|value| match (name, value.split_once('=')) {
            ("artifacts" | "backup-to", _) if value.contains("://") => Ok(value),
            ("encrypt-to", _) if Recipients::names_a_file(&value) => anchored(&value),
            ("from" | "machine-config", _) if value == "-" => Ok(value),
            (
                "artifacts"
                | "backup-to"
                | "config"
                | "from"
                | "identity"
                | "inventory"
                | "kubeadm-config"
                | "kubeconfig"
                | "machine-config"
                | "machines-kubeconfig"
                | "prometheus-token"
                | "release-key"
                | "releases",
                _,
            ) => anchored(&value),
            ("node-binary", Some((arch, path))) => Ok(format!("{arch}={}", anchored(path)?)),
            _ => Ok(value),
        });
        self.0.insert(name.to_owned(), values.collect::<Result<_>>()?);
        Ok(())
    }

    /// Those that this command takes.
    fn as_flags(&self, command: &clap::Command, wanted: impl Fn(&str, &String) -> bool) -> Vec<OsString> {
        let all = self.0.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value)));
        let flags = all.filter(|(name, value)| wanted(name, value)).filter_map(|(name, value)| {
            match argument(command, name)?.get_action() {
                ArgAction::SetTrue => (value == "true").then(|| format!("--{name}")),
                _ => Some(format!("--{name}={value}")),
            }
        });
        flags.map(OsString::from).collect()
    }
}

fn innermost<'a>(command: &'a clap::Command, matches: &'a ArgMatches) -> (&'a clap::Command, &'a ArgMatches) {
    match matches.subcommand().and_then(|(name, inner)| Some((command.find_subcommand(name)?, inner))) {
        Some((command, matches)) => innermost(command, matches),
        None => (command, matches),
    }
}

fn argument<'a>(command: &'a clap::Command, name: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| arg.get_long() == Some(name) && name != "help")
}

fn values_of(arg: &Arg, value: Value) -> Result<Vec<String>> {
    let text = |value: Value| match value {
        Value::String(text) => Ok(text),
        // YAML would turn 1.30 into 1.3.
        Value::Number(number) if number.is_f64() => bail!("put a version in quotes, or write it with its v"),
        Value::Number(number) => Ok(number.to_string()),
        _ => bail!("expected a text or a number"),
    };
    match (arg.get_action(), value) {
        (_, Value::Null) => Ok(Vec::new()),
        (ArgAction::SetTrue, Value::Bool(on)) => Ok(vec![on.to_string()]),
        (ArgAction::SetTrue, _) => bail!("expected true or false"),
        (ArgAction::Append, Value::Array(items)) => items.into_iter().map(text).collect(),
        (ArgAction::Append, Value::Object(pairs)) => {
            pairs.into_iter().map(|(key, value)| Ok(format!("{key}={}", text(value)?))).collect()
        }
        (_, value) => Ok(vec![text(value)?]),
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    fn from_file(content: &[u8]) -> Result<(tempfile::TempDir, Settings)> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("refit.yaml"), content)?;
        let settings = Settings::of_file(&folder.path().join("refit.yaml"), &Cli::command())?;
        Ok((folder, settings))
    }

    #[test]
    fn a_file_gives_what_the_flags_would_and_flags_outrank_it() {
        let text = "\u{feff}inventory: hosts.ini\r\nMax_Unavailable: 3\r\ndelete-emptydir-data: true\r\nevict-unowned-pods: false\r\n\
                    deadline: {drain: 25s}\r\nwaive: [node-not-ready]\r\nwatch: true\r\nbefore-node: echo a=b\r\n";
        let (folder, file) = from_file(text.as_bytes()).unwrap();
        let flags = Settings(
            [("max-unavailable", "50%"), ("deadline", "api=1h")]
                .map(|(name, value)| (name.to_owned(), vec![value.to_owned()]))
                .into(),
        );

        let args = flags.or(file).continuation(&Version::new(1, 34, 3)).unwrap();

        let policy = args.policy.policy();
        assert_eq!(args.reach.hosts.inventory, Some(folder.path().join("hosts.ini")));
        assert_eq!(
            (policy.max_unavailable.to_string().as_str(), policy.deadlines.drain),
            ("50%", SignedDuration::from_secs(25))
        );
        assert_eq!((policy.drain.delete_emptydir_data, policy.drain.evict_unowned_pods), (true, false));
        assert_eq!((args.waive.len(), args.hooks.before_node.as_deref()), (1, Some("echo a=b")));
    }

    #[test]
    fn a_version_among_the_flags_outranks_a_files_channel() {
        let flags = Settings([("to".to_owned(), vec!["1.34".to_owned()])].into());
        assert_eq!(flags.clone().or(from_file(b"channel: stable").unwrap().1), flags);
    }

    #[test]
    fn a_mistake_is_named_and_never_guessed_at() {
        for (content, cause) in [
            ("max-unavalable: 2", "no option"),
            ("to: 1.30", "quotes"),
            ("yes: sure", "true or false"),
            ("- a", "key: value"),
        ] {
            let error = format!("{:#}", from_file(content.as_bytes()).unwrap_err());
            assert!(error.contains(cause) && error.contains("refit.yaml"), "{error}");
        }
    }
}
