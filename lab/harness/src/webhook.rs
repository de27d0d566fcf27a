//! A server in the hub that keeps the JSON that is posted to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::{panic, thread};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::hub;

const BRIDGE: &str = "10.99.0.1";

#[derive(Debug)]
pub struct Webhook {
    pub url: String,
    posted: Receiver<Value>,
}

impl Webhook {
    /// It serves until the test process ends.
    pub fn start() -> Result<Self> {
        let bind = thread::spawn(|| hub::move_thread_in().and_then(|()| Ok(TcpListener::bind((BRIDGE, 0))?)));
        let listener = bind.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
        let (url, (post_box, posted)) = (format!("http://{}/hook", listener.local_addr()?), channel());
        thread::spawn(move || listener.incoming().flatten().flat_map(answer).try_for_each(|it| post_box.send(it)));
        Ok(Self { url, posted })
    }

    /// The oldest that has not been taken.
    pub fn take(&self) -> Option<Value> {
        self.posted.try_recv().ok()
    }
}

fn answer(stream: TcpStream) -> Result<Value> {
    let mut request = BufReader::new(&stream);
    let head = Vec::from_iter(request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).context("it has no length")?;
    let body = serde_json::from_reader(request.take(length.parse()?))?;
    (&stream).write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n")?;
    Ok(body)
}
