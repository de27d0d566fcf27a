//! One script's run on a host: past the login's noise and sudo's prompt, then input in and output out.

use std::{future::pending, io::ErrorKind, time::Duration};

use refit_model::host::HostError;
use tokio::{
    io::{AsyncRead, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::{
    failure::{self, SSH_FAILED, last_words},
    pipe::{Cut, Pipe},
    process::Piped,
    script::Marks,
};
use crate::{Secret, pods::Input};

/// How long ssh gets to leave by itself after the script has ended. A daemon started at login can keep it forever.
const LEAVING_TIME: Duration = Duration::from_secs(1);
const COPY_BUFFER_BYTES: usize = 256 << 10;

/// The script has begun, so whatever is written now reaches it, and not sudo.
pub struct Session<'a> {
    pub child: Piped,
    marks: &'a Marks,
}

/// Why a script did not begin.
pub enum NotBegun {
    Connection(HostError),
    Sudo {
        said: Option<String>,
        took_password: bool,
    },
    /// The login ended by itself, with these last words.
    Ended(String),
}

impl<'a> Session<'a> {
    /// The password is sent only in answer to sudo's prompt, and only once.
    pub async fn begin(mut child: Piped, marks: &'a Marks, password: Option<&Secret>) -> Result<Self, NotBegun> {
        let mut took_password = false;
        let rejection = async {
            if let Some(password) = password
                && child.stderr.skip_past(&marks.prompt).await.is_some()
            {
                took_password = true;
                // If this fails sudo is gone, and its output says why.
                let _ = child.stdin.write_all(format!("{}\n", password.expose()).as_bytes()).await;
            }
            match child.stderr.skip_past(&marks.prompt).await {
                Some(said) => last_words(&said),
                None => pending().await,
            }
        };
        let begun = tokio::select! {
            biased;
            noise = child.stdout.skip_past(&marks.begin) => noise.is_some(),
            said = rejection => return Err(NotBegun::Sudo { said, took_password: true }),
        };
        if begun {
            return Ok(Self { child, marks });
        }
        drop(child.stdin);
        let stderr = child.stderr.tail().await;
        let from_sudo = stderr.split_once(&marks.sudo).map(|(_, after)| after);
        Err(match child.exit_code.await {
            None | Some(SSH_FAILED) => NotBegun::Connection(failure::of_ssh(from_sudo.unwrap_or(&stderr))),
            Some(_) if took_password || from_sudo.is_some() => {
                NotBegun::Sudo { said: last_words(from_sudo.unwrap_or(&stderr)), took_password }
            }
            Some(code) => {
                let said = last_words(&format!("{}\n{stderr}", child.stdout.tail().await));
                NotBegun::Ended(said.unwrap_or_else(|| format!("the login shell exited with status {code}")))
            }
        })
    }

    /// What `read` makes of the script's output up to the mark that it is given, if the script exits with 0.
    pub async fn finish<T>(
        self,
        input: impl AsyncRead + Unpin,
        read: impl AsyncFnOnce(&mut Pipe, &str) -> Result<T, Cut>,
    ) -> Result<T, HostError> {
        let Self { child: Piped { exit_code, stdin, mut stdout, mut stderr }, marks } = self;
        let reply = async { Ok((read(&mut stdout, &marks.end).await?, stdout.take_until("\n", 8).await?)) };
        let messages = async { stderr.skip_past(&marks.end).await.ok_or(Cut::Ended) };
        let ended = tokio::select! {
            ended = futures::future::try_join(reply, messages) => ended,
            error = feed(stdin, input) => return Err(error),
        };
        let after_begin = |text: &str| last_words(text.rsplit(&marks.begin).next().unwrap_or_default());
        match ended {
            Ok(((output, status), messages)) => {
                let _ = timeout(LEAVING_TIME, exit_code).await;
                if status == b"0" {
                    return Ok(output);
                }
                let silent = || format!("the command exited with status {}", status.escape_ascii());
                Err(HostError::Failed(after_begin(&messages).unwrap_or_else(silent)))
            }
            Err(Cut::TooLong { limit }) => {
                Err(HostError::Failed(format!("the answer is larger than {} MiB", limit >> 20)))
            }
            Err(Cut::Ended) => {
                let said = after_begin(&stderr.tail().await).map(|said| format!(": {said}"));
                Err(HostError::Unreachable(format!("the connection broke{}", said.unwrap_or_default())))
            }
        }
    }
}

/// Returns only if the input cannot be read. A script that stops reading tells why through its own status.
async fn feed(mut stdin: Input, input: impl AsyncRead + Unpin) -> HostError {
    match tokio::io::copy_buf(&mut BufReader::with_capacity(COPY_BUFFER_BYTES, input), &mut stdin).await {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            HostError::Failed(format!("cannot read what is to be sent: {error}"))
        }
        _ => {
            drop(stdin);
            pending().await
        }
    }
}
