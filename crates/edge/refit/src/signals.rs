//! Ctrl-C, a closed terminal, and `kill`.

use anyhow::{Context, Result};
use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit::Exit;

pub struct Signals(Vec<(u8, Signal)>);

impl Signals {
    /// From here on these signals no longer end the process by themselves.
    pub fn catch() -> Result<Self> {
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        let signals = kinds.into_iter().map(|kind| Ok((u8::try_from(kind.as_raw_value())?, signal(kind)?)));
        signals.collect::<Result<_>>().map(Self).context("cannot catch signals")
    }

    /// Runs `work`, and drops it at a signal.
    pub async fn unless_caught<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Exit> {
        let caught = self.0.iter_mut().map(|(number, signal)| {
            Box::pin(async {
                signal.recv().await;
                Exit::Signalled(*number)
            })
        });
        tokio::select! {
            result = work => Ok(result),
            (exit, ..) = select_all(caught) => Err(exit),
        }
    }
}
