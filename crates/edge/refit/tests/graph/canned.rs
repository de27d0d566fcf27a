//! A server on loopback that has one answer for all requests.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc::{Receiver, channel},
    thread,
};

pub struct Canned {
    /// `host:port`
    pub address: String,
    /// The head of each request.
    pub requests: Receiver<String>,
}

impl Canned {
    pub fn answering(status: &str, body: &str) -> Self {
        Self::sending(format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len()))
    }

    pub fn sending(answer: String) -> Self {
        let (listener, (seen, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let _ = seen.send(head.collect::<Vec<_>>().join("\n"));
                // The client may hang up on an answer that is too long.
                let _ = stream.write_all(answer.as_bytes());
            }
        });
        Self { address, requests }
    }

    /// With secrets that no message may repeat.
    pub fn url(&self) -> String {
        format!("http://me:hunter2@{}/graph?key=hunter2", self.address)
    }
}
