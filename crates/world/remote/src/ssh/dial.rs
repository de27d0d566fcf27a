//! TCP connections that start from a host.

use std::{future::pending, io};

use refit_model::host::HostError;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, UnixStream},
};

use super::{
    arguments,
    link::{Link, Way},
    master::Master,
    process::{Piped, Process},
    script::{Marks, Script},
    session::{NotBegun, Session},
};

/// What `ssh -v -W` prints once the host has connected. It has no other way of telling.
const FORWARDING: &str = "master session id";

pub async fn open(link: &Link, address: &str, port: u16) -> Result<UnixStream, HostError> {
    let address = address.trim_start_matches('[').trim_end_matches(']');
    if address.is_empty() || !address.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:%".contains(c)) {
        return Err(HostError::Failed(format!("{address:?} is not a host name or an address")));
    }
    // Callers name the address themselves.
    let failed = HostError::Failed;
    if let Way::Local = link.way {
        let local = async {
            let stream = TcpStream::connect((address, port)).await?;
            stream.set_nodelay(true)?;
            let (reader, writer) = stream.into_split();
            relay(reader, writer, ())
        };
        return local.await.map_err(|error| failed(error.to_string()));
    }
    let forwarded = if let Way::Ssh(master) = &link.way { forward(master, address, port).await? } else { None };
    // A master does not pass on whether forwarding was forbidden or the port closed. The command finds out.
    let child = match forwarded {
        Some(child) => child,
        None => {
            let marks = Marks::new();
            let script = Script::new(
                r#"exec bash -c "$@""#,
                [include_str!("scripts/dial.bash"), "bash", address, &port.to_string(), &marks.begin],
            )?;
            match Session::begin(link.spawn(&script).await?, &marks, None).await {
                Ok(session) => session.child,
                Err(NotBegun::Ended(said)) => return Err(failed(cause_in(&said).to_owned())),
                Err(other) => return Err(link.explain(other)),
            }
        }
    };
    relay(child.stdout.into_reader(), child.stdin, (child.exit_code, child.stderr)).map_err(|e| failed(e.to_string()))
}

/// bash says it twice: `bash: connect: Connection refused; bash: line 4: /dev/tcp/…: Connection refused`.
fn cause_in(said: &str) -> &str {
    said.split("; ").find_map(|line| line.strip_prefix("bash: connect: ")).unwrap_or(said)
}

async fn forward(master: &Master, address: &str, port: u16) -> Result<Option<Piped>, HostError> {
    let mut child = Process::piped(&mut arguments::forward(&master.socket().await?, &format!("[{address}]:{port}")))?;
    Ok(child.stderr.skip_past(FORWARDING).await.map(|_| child))
}

/// Copies both ways until either side closes, and then drops `carrier`.
///
/// Handing ssh the socket itself would save the copy, but leave it running for as long as the far side ignores the
/// end of its input. The price is that a half-close ends the connection.
fn relay(
    mut from_far: impl AsyncRead + Unpin + Send + 'static,
    mut to_far: impl AsyncWrite + Unpin + Send + 'static,
    carrier: impl Send + 'static,
) -> io::Result<UnixStream> {
    let (callers, mut ours) = UnixStream::pair()?;
    tokio::spawn(async move {
        let (mut from_caller, mut to_caller) = ours.split();
        let outward = async {
            if tokio::io::copy(&mut from_caller, &mut to_far)
                .await
                .is_err_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
            {
                // The far side has closed, and its last words may still be on their way.
                pending::<()>().await;
            }
        };
        tokio::select! {
            () = outward => {}
            _ = tokio::io::copy(&mut from_far, &mut to_caller) => {}
        }
        drop(carrier);
    });
    Ok(callers)
}
