//! The commands that the page has started: their output, their results, and their end with the console's.

use std::{collections::BTreeMap, os::unix::process::ExitStatusExt};

use anyhow::{Result, ensure};
use futures::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::Child,
};

use super::{Board, launcher::Launcher, plan, wish::Wish};
use crate::view::{
    self,
    screen::{Run, Screen},
};

const MOST_AT_ONCE: usize = 8;
const MOST_SHOWN: usize = 10;
/// Of a longer log, the end is kept.
const MOST_LOG_BYTES: usize = 256 << 10;

pub struct Runs<'a> {
    board: &'a Board,
    launcher: Launcher,
    started: u64,
    /// By their ids.
    processes: BTreeMap<u64, Pid>,
    /// Each gives its id.
    running: FuturesUnordered<LocalBoxFuture<'a, u64>>,
}

impl<'a> Runs<'a> {
    pub fn new(board: &'a Board, launcher: Launcher) -> Self {
        Self { board, launcher, started: 0, processes: BTreeMap::new(), running: FuturesUnordered::new() }
    }

    pub fn start(&mut self, wish: Wish) -> Result<()> {
        let (action, words) = (wish.action(), self.admit(&wish)?);
        let child = self.launcher.launch(&words, wish.only_looks())?;

        self.started += 1;
        let (id, title) = (self.started, format!("refit {}", words.join(" ")));
        view::event(&title);
        self.board.change(|Screen { runs, .. }| {
            if matches!(wish, Wish::Plan { .. } | Wish::Start { .. }) {
                runs.iter_mut().for_each(|run| run.starts_to = None);
            }
            runs.insert(0, Run { id, action, title, ..Run::default() });
            // An upgrade's output is nowhere else.
            let is_spare = |run: &Run| run.code.is_some() && run.starts_to.is_none();
            let upgrade = runs.iter().position(may_upgrade);
            let oldest = (MOST_SHOWN..runs.len()).rfind(|at| is_spare(&runs[*at]) && Some(*at) != upgrade);
            oldest.into_iter().for_each(|at| drop(runs.remove(at)));
        });
        self.processes.extend(child.id().and_then(|pid| Some((id, Pid::from_raw(pid.try_into().ok()?)?))));
        self.running.push(attend(self.board, id, wish, child).map(move |()| id).boxed_local());
        Ok(())
    }

    fn admit(&self, wish: &Wish) -> Result<Vec<String>> {
        let (screen, action) = (self.board.screen.borrow(), wish.action());
        ensure!(screen.actions.contains(&action), "this console does not {action}");
        // `resume` and `retry` may last as long as the upgrade, and be needed again meanwhile.
        ensure!(!self.is_running(action) || matches!(wish, Wish::Resume | Wish::Retry), "that is running already");
        ensure!(self.running.len() < MOST_AT_ONCE || action == "pause", "too many commands are running");
        wish.words(|plan| screen.runs.iter().find(|run| run.id == plan))
    }

    pub fn is_running(&self, action: &str) -> bool {
        self.board.screen.borrow().runs.iter().any(|run| run.action == action && run.code.is_none())
    }

    /// Their output is read only while this is awaited.
    pub async fn next_end(&mut self) {
        let Some(id) = self.running.next().await else { return std::future::pending().await };
        self.processes.remove(&id);
    }

    /// Does to each what Ctrl-C would, and waits for its end.
    pub async fn interrupt(&mut self) {
        if self.board.screen.borrow().runs.iter().any(|run| run.code.is_none() && may_upgrade(run)) {
            view::note("Interrupting the upgrade's command. What has begun runs on; see `refit status`.");
        }
        self.processes.values().for_each(|pid| _ = kill_process_group(*pid, Signal::INT));
        while self.running.next().await.is_some() {}
    }
}

fn may_upgrade(run: &Run) -> bool {
    matches!(run.action, "start" | "resume" | "retry")
}

async fn attend(board: &Board, id: u64, wish: Wish, mut child: Child) {
    let (stdout, stderr, mut result) = (child.stdout.take(), child.stderr.take(), Vec::new());
    let read_stdout = async {
        match stdout {
            Some(mut stdout) if wish.only_looks() => _ = stdout.read_to_end(&mut result).await,
            stdout => copy_to_log(board, id, stdout).await,
        }
    };
    let (status, ..) = tokio::join!(child.wait(), read_stdout, copy_to_log(board, id, stderr));
    let code = status.map_or(-1, |it| it.code().unwrap_or(128 + it.signal().unwrap_or(0)));
    let result = serde_json::from_slice::<Value>(&result).ok();
    board.change(|screen| {
        let Some(at) = screen.runs.iter().position(|run| run.id == id) else { return };
        screen.runs[at].code = Some(code);
        let (place, result) = match (&wish, result) {
            (Wish::Plan { .. }, Some(summary)) => return plan::conclude(&mut screen.runs[at], &summary),
            (Wish::Check { .. }, Some(result)) => (&mut screen.check, result),
            (Wish::Why, Some(result)) => (&mut screen.why, result),
            _ => return,
        };
        // The result says all, also what was skipped.
        *place = result;
        screen.runs.remove(at);
    });
}

async fn copy_to_log(board: &Board, id: u64, stream: Option<impl AsyncRead + Unpin>) {
    let Some(mut lines) = stream.map(|stream| BufReader::new(stream).split(b'\n')) else { return };
    while let Ok(Some(line)) = lines.next_segment().await {
        board.change(|screen| {
            let Some(Run { log, .. }) = screen.runs.iter_mut().find(|run| run.id == id) else { return };
            log.extend([&String::from_utf8_lossy(&line), "\n"]);
            log.drain(..log.ceil_char_boundary(log.len().saturating_sub(MOST_LOG_BYTES)));
        });
    }
}
