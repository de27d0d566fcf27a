//! Reading a child's output up to a mark. Every method that keeps what it reads may be cancelled without losing a byte.

use std::{borrow::Cow, io::Cursor};

use futures::{SinkExt, channel::mpsc::Sender};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::pods::Output;

/// How much of skipped output is kept, for error messages.
const TAIL_BYTES: usize = 64 << 10;

pub struct Pipe {
    reader: Output,
    unread: Vec<u8>,
}

pub enum Cut {
    Ended,
    TooLong { limit: usize },
}

impl Pipe {
    pub fn new(reader: Output) -> Self {
        Self { reader, unread: Vec::new() }
    }

    /// All that comes before `mark`.
    pub async fn take_until(&mut self, mark: &str, limit: usize) -> Result<Vec<u8>, Cut> {
        let mut searched = 0;
        loop {
            if let Some(before) = self.split_at(mark, searched) {
                return if before.len() > limit { Err(Cut::TooLong { limit }) } else { Ok(before) };
            }
            searched = self.unread.len().saturating_sub(mark.len());
            if searched > limit {
                return Err(Cut::TooLong { limit });
            }
            self.fill().await.ok_or(Cut::Ended)?;
        }
    }

    /// Passes on all that comes before `mark`, in pieces.
    pub async fn forward_until(&mut self, mark: &str, mut pieces: Sender<Vec<u8>>) -> Result<(), Cut> {
        loop {
            if let Some(last) = self.split_at(mark, 0) {
                return pieces.send(last).await.map_err(|_| Cut::Ended);
            }
            // The end may be the start of the mark.
            let undecided = self.unread.split_off(self.unread.len().saturating_sub(mark.len()));
            pieces.send(std::mem::replace(&mut self.unread, undecided)).await.map_err(|_| Cut::Ended)?;
            self.fill().await.ok_or(Cut::Ended)?;
        }
    }

    /// The last of what comes before `mark`, however much that is. `None` if the output ends first.
    pub async fn skip_past(&mut self, mark: &str) -> Option<String> {
        loop {
            if let Some(before) = self.split_at(mark, 0) {
                return Some(String::from_utf8_lossy(&before).into_owned());
            }
            self.keep_tail();
            self.fill().await?;
        }
    }

    /// The last of what is left, once the output has ended.
    pub async fn tail(&mut self) -> Cow<'_, str> {
        while self.fill().await.is_some() {
            self.keep_tail();
        }
        String::from_utf8_lossy(&self.unread)
    }

    pub fn into_reader(self) -> impl AsyncRead + Unpin {
        Cursor::new(self.unread).chain(self.reader)
    }

    fn split_at(&mut self, mark: &str, from: usize) -> Option<Vec<u8>> {
        let at = from + self.unread[from..].windows(mark.len()).position(|window| window == mark.as_bytes())?;
        let after = self.unread.split_off(at + mark.len());
        self.unread.truncate(at);
        Some(std::mem::replace(&mut self.unread, after))
    }

    fn keep_tail(&mut self) {
        self.unread.drain(..self.unread.len().saturating_sub(TAIL_BYTES));
    }

    async fn fill(&mut self) -> Option<()> {
        self.unread.reserve(TAIL_BYTES);
        self.reader.read_buf(&mut self.unread).await.ok().filter(|read| *read > 0).map(drop)
    }
}
