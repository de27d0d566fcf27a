//! Finding the cluster as kubectl does.

use std::{env, ffi::OsString, io, path::PathBuf};

use http::Uri;
use kube::{
    Config,
    config::{Kubeconfig, KubeconfigError},
};
use refit_model::{Digest, backup::ClusterIdentity, text::some_of};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Else the files in `KUBECONFIG`, else `~/.kube/config`, else the pod's service account.
    pub kubeconfig: Option<PathBuf>,
    /// Else the kubeconfig's current context.
    pub context: Option<String>,
}

/// Never quotes a kubeconfig's lines or a credential plugin's output.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no kubeconfig at {looked_at}; name one with --kubeconfig or KUBECONFIG")]
    NoKubeconfig { looked_at: String },
    #[error("cannot read the kubeconfig {}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{} is not a valid kubeconfig{place}; `kubectl config view` says more", path.display())]
    Malformed { path: PathBuf, place: String },
    #[error("the kubeconfig has no current context; choose one with --context ({known})")]
    NoContext { known: String },
    #[error("the kubeconfig has no context {name:?}; choose another with --context ({known})")]
    UnknownContext { name: String, known: String },
    #[error("cannot use the kubeconfig")]
    Unusable(#[source] KubeconfigError),
    #[error("{0}")]
    Login(String),
}

pub fn load(options: Options) -> Result<(Config, ClusterIdentity), ConnectError> {
    let is_named = options.kubeconfig.is_some() || options.context.is_some() || env::var_os("KUBECONFIG").is_some();
    let mut kubeconfig = match read_merged(&candidates(options.kubeconfig, env::var_os("KUBECONFIG"), env::home_dir()))
    {
        Err(missing @ ConnectError::NoKubeconfig { .. }) if !is_named => return in_cluster().ok_or(missing),
        read => read?,
    };
    let name = choose_context(&mut kubeconfig, options.context)?;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == name).and_then(|named| named.cluster.as_ref());
    let names_a_proxy = cluster.is_some_and(|cluster| cluster.proxy_url.is_some());

    let mut config = Config::try_from(kubeconfig).map_err(ConnectError::Unusable)?;
    // kube would retry for minutes, even an eviction that a budget refuses.
    config.default_retry = false;
    // kubectl never sends loopback traffic to the environment's proxy.
    if !names_a_proxy && is_loopback(&config.cluster_url) {
        config.proxy_url = None;
    }
    let identity = identify(name, &config);
    Ok((config, identity))
}

/// The name of the context that [`load`] would take now. A pod's service account has none.
pub fn context_of(options: Options) -> Option<String> {
    let paths = candidates(options.kubeconfig, env::var_os("KUBECONFIG"), env::home_dir());
    options.context.or_else(|| read_merged(&paths).ok()?.current_context)
}

/// A pod's service account.
fn in_cluster() -> Option<(Config, ClusterIdentity)> {
    let mut config = Config::incluster().ok()?;
    config.default_retry = false;
    let identity = identify("kubernetes".to_owned(), &config);
    Some((config, identity))
}

fn candidates(named: Option<PathBuf>, variable: Option<OsString>, home: Option<PathBuf>) -> Vec<PathBuf> {
    match (named, variable.filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path],
        (None, Some(list)) => env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        (None, None) => vec![home.unwrap_or_else(|| "~".into()).join(".kube/config")],
    }
}

/// Missing files are passed over, and the first file to set a value wins.
fn read_merged(paths: &[PathBuf]) -> Result<Kubeconfig, ConnectError> {
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let mut next = match Kubeconfig::read_from(path) {
            Ok(next) => next,
            Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(KubeconfigError::ReadConfig(source, path)) => return Err(ConnectError::Unreadable { path, source }),
            // The parser's own message quotes the lines around the fault, which may hold a key.
            Err(KubeconfigError::Parse(error)) => {
                let place = error.location().map(|at| format!(" (line {})", at.line())).unwrap_or_default();
                return Err(ConnectError::Malformed { path: path.clone(), place });
            }
            Err(error) => return Err(ConnectError::Unusable(error)),
        };
        next.current_context.take_if(|name| name.is_empty());
        merged = Some(merged.unwrap_or_default().merge(next).map_err(ConnectError::Unusable)?);
    }
    merged.ok_or_else(|| {
        let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        ConnectError::NoKubeconfig { looked_at: some_of(&paths) }
    })
}

/// Makes `wanted` the current context, and returns the name of its cluster.
fn choose_context(kubeconfig: &mut Kubeconfig, wanted: Option<String>) -> Result<String, ConnectError> {
    let names: Vec<_> = kubeconfig.contexts.iter().map(|named| &named.name).collect();
    let known = if names.is_empty() { "it has none".to_owned() } else { format!("it has {}", some_of(&names)) };
    let Some(name) = wanted.or(kubeconfig.current_context.take()) else {
        return Err(ConnectError::NoContext { known });
    };
    let context = kubeconfig.contexts.iter().find(|named| named.name == name).and_then(|named| named.context.as_ref());
    let Some(context) = context else { return Err(ConnectError::UnknownContext { name, known }) };
    kubeconfig.current_context = Some(name);
    Ok(context.cluster.clone())
}

fn is_loopback(server: &Uri) -> bool {
    server.host().is_some_and(refit_model::net::is_loopback)
}

fn identify(name: String, config: &Config) -> ClusterIdentity {
    let server = address_of(&config.cluster_url);
    let authority = config.root_cert.iter().flatten().next();
    let fingerprint = Digest::of(authority.map_or(server.as_bytes(), Vec::as_slice));
    ClusterIdentity { name, server, fingerprint }
}

/// The URL without any user name and password in it.
pub fn address_of(url: &Uri) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let (scheme, host) = (url.scheme_str().unwrap_or("https"), url.host().unwrap_or_default());
    format!("{scheme}://{host}{port}{}", url.path().trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_flag_outranks_the_variable_which_outranks_the_home_folder() {
        let found =
            |named: Option<&str>, list: &str| candidates(named.map(Into::into), Some(list.into()), Some("/h".into()));
        assert_eq!(found(Some("/flag"), "/a:/b"), ["/flag"].map(PathBuf::from));
        assert_eq!(found(None, "/a::/b"), ["/a", "/b"].map(PathBuf::from));
        assert_eq!(found(None, ""), ["/h/.kube/config"].map(PathBuf::from));
    }

    #[test]
    fn in_a_list_missing_files_are_passed_over_and_the_first_value_wins() {
        let dir = tempfile::tempdir().unwrap();
        for (file, context) in [("blank", ""), ("first", "one"), ("second", "two")] {
            fs::write(dir.path().join(file), format!("current-context: '{context}'")).unwrap();
        }
        let paths = ["missing", "blank", "first", "second"].map(|file| dir.path().join(file));
        assert_eq!(read_merged(&paths).unwrap().current_context.as_deref(), Some("one"));
    }
}
