//! The way to a host through a privileged pod on its node, for where there is no SSH.

use std::fmt::Debug;

use futures::future::BoxFuture;
use refit_model::host::HostError;
use tokio::io::{AsyncRead, AsyncWrite};

pub type Input = Box<dyn AsyncWrite + Send + Unpin>;
pub type Output = Box<dyn AsyncRead + Send + Unpin>;

pub trait Pods: Debug + Send + Sync + 'static {
    /// Gives the node a pod that runs. It may take as long as an image's pull.
    fn prepare<'a>(&'a self, node: &'a str) -> BoxFuture<'a, Result<(), HostError>>;

    /// Starts `sh -c script` as root, in the host's namespaces.
    fn exec<'a>(&'a self, node: &'a str, script: &'a str) -> BoxFuture<'a, Result<Exec, HostError>>;
}

pub struct Exec {
    /// Dropping it ends the script's input.
    pub stdin: Input,
    pub stdout: Output,
    pub stderr: Output,
    /// `None` if the connection broke first. Dropping it closes the connection.
    pub exit_code: BoxFuture<'static, Option<i32>>,
}
