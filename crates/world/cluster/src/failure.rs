//! How a call can fail, and what each way means for a read and for a write.

use std::{error::Error, io, iter, time::Duration};

use kube::{client::AuthError, core::Status};
use refit_engine::world::{ReadError, Refusal, Write};
use refit_model::text::chain;

use crate::kubeconfig::address_of;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// It certainly had no effect, and may work later.
    #[error("{0}")]
    NotTaken(String),
    /// The request may have arrived.
    #[error("{0}")]
    Broken(String),
    #[error("no answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    /// It was not sent, and will not be until someone changes something.
    #[error("{0}")]
    Misconfigured(String),
    #[error("{}", explain(.0))]
    Answered(Box<Status>),
    #[error("the answer cannot be understood: {0}")]
    Unreadable(String),
}

pub fn written<T>(outcome: Result<T, Failure>, doing: &str) -> Write<T> {
    outcome.map_or_else(|failure| failure.of_write(doing), Write::Done)
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Answered(status) => Some(status.code),
            _ => None,
        }
    }

    /// Whether the server looked for the object and did not find it. A bare 404 says only that nothing serves the
    /// path, as is so for custom resources while an API server starts.
    pub fn is_absent(&self) -> bool {
        let names_object = |status: &Status| status.details.as_ref().is_some_and(|details| !details.name.is_empty());
        matches!(self, Self::Answered(status) if status.code == 404 && names_object(status))
    }

    /// Whether another route to the API might do better.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::NotTaken(_) | Self::Broken(_) | Self::TimedOut(_))
            || matches!(self.code(), Some(502 | 503))
            || self.was_turned_away()
    }

    /// Whether an outage kept the request from having any effect.
    pub fn was_turned_away(&self) -> bool {
        match self {
            Self::Answered(status) => status.code == 429 && status.message.contains("apiserver is shutting down"),
            other => matches!(other, Self::NotTaken(_)),
        }
    }

    /// `doing` names the operation and its subject, as in "listing pods".
    pub fn of_read(&self, doing: &str) -> ReadError {
        let message = format!("{doing}: {self}");
        match (self, self.code()) {
            (Self::Misconfigured(_) | Self::Unreadable(_), _) => ReadError::Refused(message),
            (_, Some(404 | 408 | 410 | 429)) => ReadError::Unavailable(message),
            (_, Some(400..500)) => ReadError::Refused(message),
            _ => ReadError::Unavailable(message),
        }
    }

    pub fn of_write<T>(&self, doing: &str) -> Write<T> {
        let message = format!("{doing}: {self}");
        match (self, self.code()) {
            _ if self.is_absent() => Write::Refused(Refusal::Conflict),
            (_, Some(409)) => Write::Refused(Refusal::Conflict),
            (Self::NotTaken(_), _) | (_, Some(404 | 429)) => Write::Refused(Refusal::NotNow(message)),
            (_, Some(408)) => Write::Unknown(message),
            (Self::Misconfigured(_), _) | (_, Some(400..500)) => Write::Refused(Refusal::Denied(message)),
            _ => Write::Unknown(message),
        }
    }
}

/// The end of a write that was never sent, since a read before it failed.
pub fn unsent<T>(error: ReadError) -> Write<T> {
    Write::Refused(match error {
        ReadError::Unavailable(_) => Refusal::NotNow(error.to_string()),
        ReadError::Refused(message) => Refusal::Denied(message),
    })
}

fn explain(status: &Status) -> String {
    let message = status.message.trim();
    match status.code {
        401 => "the cluster does not accept the kubeconfig's credentials; renew them, or log in again".to_owned(),
        403 if message.contains(" cannot ") => {
            format!("{message}; grant that, or use an administrator's kubeconfig")
        }
        code => format!("{message} (HTTP {code})"),
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        use kube::Error::*;
        match error {
            Api(status) => Self::Answered(status),
            Service(error) => of_transport(&*error),
            HyperError(error) => of_transport(&error),
            FromUtf8(error) => Self::Unreadable(error.to_string()),
            Auth(error) => Self::Misconfigured(format!("cannot obtain credentials: {}", without_secrets(&error))),
            ProxyProtocolUnsupported { proxy_url } => Self::Misconfigured(format!(
                "cannot use the proxy {}; use an http, https or socks5 one",
                address_of(&proxy_url)
            )),
            other => Self::Misconfigured(format!("cannot use the kubeconfig: {}", chain(&other))),
        }
    }
}

impl From<kube::core::request::Error> for Failure {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Misconfigured(chain(&error))
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// kube's messages quote what the plugin wrote to stdout, which is where credentials go.
fn without_secrets(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { cmd, out } => format!("{cmd} ended with {}; run it by hand to see why", out.status),
        AuthError::AuthExecParse(_) => "the kubeconfig's exec plugin did not print an ExecCredential".to_owned(),
        AuthError::AuthExecStart(error) => format!("the kubeconfig's exec plugin does not start: {error}; install it"),
        other => chain(other),
    }
}

fn of_transport(error: &(dyn Error + 'static)) -> Failure {
    let deepest = causes(error).last().unwrap_or(error).to_string();
    let untrusted =
        |cause: &(dyn Error + 'static)| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)));
    let never_connected =
        |cause: &(dyn Error + 'static)| cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect);
    if causes(error).any(untrusted) {
        Failure::Misconfigured(format!(
            "the API server's certificate is not trusted ({deepest}); check the kubeconfig's server and \
             certificate-authority, and this machine's clock"
        ))
    } else if causes(error).any(never_connected) {
        Failure::NotTaken(format!("cannot connect: {deepest}"))
    } else {
        Failure::Broken(format!("the connection broke: {deepest}"))
    }
}

/// Also looks inside I/O errors, whose `source` skips the error that they wrap.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped as &(dyn Error + 'static)),
        None => error.source(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answered(code: u16) -> Failure {
        Failure::Answered(Box::new(Status::failure("no", "").with_code(code)))
    }

    #[test]
    fn a_write_that_may_have_arrived_is_unknown() {
        let unanswered = [Failure::TimedOut(Duration::ZERO), Failure::Broken(String::new())];
        for failure in [408, 500, 502, 503, 504].map(answered).into_iter().chain(unanswered) {
            assert!(matches!(failure.of_write::<()>("saving"), Write::Unknown(_)), "{failure:?}");
        }
    }

    #[test]
    fn a_429_is_an_outage_only_from_a_server_that_is_shutting_down() {
        let leaving = Status::failure("The apiserver is shutting down, please try again later.", "").with_code(429);
        assert!(Failure::Answered(Box::new(leaving)).is_outage());
        assert!(!answered(429).is_outage());
    }

    #[test]
    fn a_404_that_names_no_object_proves_no_absence() {
        assert!(!answered(404).is_absent());
        assert!(matches!(answered(404).of_read("reading"), ReadError::Unavailable(_)));
    }
}
