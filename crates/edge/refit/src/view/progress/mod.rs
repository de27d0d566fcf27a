//! The engine's events as they happen: a live board on a terminal, and plain lines elsewhere.

mod board;
mod log;

use std::{
    cell::RefCell,
    io::{IsTerminal, stderr},
    path::PathBuf,
};

use board::Board;
use jiff::Timestamp;
pub use log::Log;
use refit_engine::Event;
use refit_model::progress::Progress;

use super::page::{FAINT, Page};

pub struct Reporter {
    log: RefCell<Log>,
    board: RefCell<Option<Board>>,
}

impl Reporter {
    pub fn live(backup_folder: PathBuf) -> Self {
        let capable = stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self { log: Log::new(backup_folder, !capable).into(), board: capable.then(Board::new).into() }
    }

    pub fn lines() -> Self {
        Self { log: Log::new(PathBuf::new(), true).into(), board: None.into() }
    }

    /// Leaves out the phases of each node, which a simulation goes through faster than anyone reads.
    pub fn milestones() -> Self {
        Self { log: Log::new(PathBuf::new(), false).into(), board: None.into() }
    }

    pub fn report(&self, event: Event, now: Timestamp) {
        let mut board = self.board.borrow_mut();
        if let Some(board) = &mut *board {
            board.show(&event);
        }
        if super::LOGS_AS_JSON.load(std::sync::atomic::Ordering::Relaxed) {
            return self.log.borrow_mut().lines(event).iter().for_each(|(_, line)| super::note(line));
        }
        let mut page = Page::default();
        for (style, line) in self.log.borrow_mut().lines(event) {
            page.styled(FAINT, now.strftime("%T ")).styled(style, line).end();
        }
        let print = || super::write(anstream::stderr(), page.as_str());
        match &*board {
            _ if page.as_str().is_empty() => {}
            Some(board) => board.above(print),
            None => print(),
        }
    }

    /// Clears the board, and returns how things last stood.
    pub fn finish(&self) -> Progress {
        self.board.take();
        self.log.borrow().progress().clone()
    }
}
