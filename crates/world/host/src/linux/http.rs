//! Asking a health endpoint on this machine.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Ipv4Addr, Ipv6Addr, TcpStream},
    time::{Duration, Instant},
};

use super::excerpt;

const TIMEOUT: Duration = Duration::from_secs(5);
/// Room for a page of metrics.
const MAX_BYTES: usize = 4 << 20;

pub fn answers(port: u16, path: &str, text: &str) -> Result<(), String> {
    let request = format!("GET {path} on port {port}");
    let response = get(port, path).map_err(|error| format!("{request} failed: {error}"))?;
    let response = String::from_utf8_lossy(&response);
    let (head, body) = response.split_once("\r\n\r\n").unwrap_or((&response, ""));
    let status = head.strip_prefix("HTTP/").and_then(|rest| rest.split_whitespace().nth(1)?.parse::<u16>().ok());
    let words = || excerpt::last_words(body).map(|words| format!(": {words}")).unwrap_or_default();
    match status {
        Some(200) if body.contains(text) => Ok(()),
        Some(200) => Err(format!("{request} answered without {text:?}{}", words())),
        Some(status) => Err(format!("{request} answered {status}{}", words())),
        None => Err(format!("{request} got no HTTP answer")),
    }
}

/// By HTTP/1.0, to which a server may not answer in chunks, and after which it closes the connection.
fn get(port: u16, path: &str) -> io::Result<Vec<u8>> {
    if !path.starts_with('/') || !path.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(io::Error::other("that is not a path"));
    }
    let mut stream = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), TIMEOUT)
        .or_else(|error| TcpStream::connect_timeout(&(Ipv6Addr::LOCALHOST, port).into(), TIMEOUT).or(Err(error)))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: localhost:{port}\r\n\r\n").as_bytes())?;
    let (started, mut response, mut buffer) = (Instant::now(), Vec::new(), [0; 8192]);
    while response.len() < MAX_BYTES {
        match stream.read(&mut buffer) {
            Ok(0) => break,
            Ok(length) if started.elapsed() < TIMEOUT => response.extend(&buffer[..length]),
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => return Err(ErrorKind::TimedOut.into()),
        }
    }
    Ok(response)
}
