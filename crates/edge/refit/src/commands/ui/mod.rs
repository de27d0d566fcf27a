//! `refit ui`. It only reads the cluster: each button runs refit again, as a person at a terminal would.

mod launcher;
mod plan;
mod runs;
mod watch;
mod wish;

use std::{cell::RefCell, convert::Infallible, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use refit_diagnose::why::why;
use refit_dumps::Purpose;
use refit_model::Format;
use refit_web::console::Console;
use serde::Serialize;
use tokio::sync::Notify;

use self::{launcher::Launcher, runs::Runs, watch::Watch, wish::Wish};
use super::Call;
use crate::{
    cli::UiArgs,
    evidence,
    exit::Exit,
    live::Live,
    signals::Signals,
    view::{self, Page, Render, screen::Screen},
};

/// Lets the changes that come together reach the page together.
const BREATH: Duration = Duration::from_millis(250);

/// What the page shows, for all that change it.
struct Board {
    screen: RefCell<Screen>,
    changed: Notify,
}

impl Board {
    fn change<T>(&self, change: impl FnOnce(&mut Screen) -> T) -> T {
        self.changed.notify_one();
        change(&mut self.screen.borrow_mut())
    }

    async fn keep_showing(&self, console: &Console) -> Result<Infallible> {
        loop {
            self.changed.notified().await;
            console.show(self.screen.borrow().json()?);
            tokio::time::sleep(BREATH).await;
        }
    }
}

pub async fn run(args: &UiArgs, call: Call<'_>, signals: &mut Signals) -> Result<Exit> {
    ensure!(!args.reach.hosts.ask_become_pass, "the page cannot ask for a password; put it in the inventory");
    let live = if args.from.is_empty() { Some(Live::connect(call.cluster, &args.reach).await?) } else { None };
    let screen = match &live {
        Some(live) => Screen { cluster: live.cluster.identity().name, ..Screen::default() },
        None => of_files(args)?,
    };
    let screen = Screen {
        actions: wish::on_offer(live.is_some(), args.read_only),
        target: args.to.as_ref().map(ToString::to_string).unwrap_or_default(),
        ..screen
    };
    let opened = Console::open(args.port, screen.json()?).await;
    let (console, mut wishes) =
        opened.with_context(|| format!("cannot listen on port {}; give another --port", args.port))?;
    view::result(call.output, &Address { format: Format, url: console.url() })?;

    let board = Board { screen: screen.into(), changed: Notify::new() };
    let mut runs = Runs::new(&board, Launcher::new(call, live.as_ref().map(|live| live.cluster.identity()))?);
    let diagnosis_due = Notify::new();
    let watch = async {
        match &live {
            Some(live) => Watch { live, args, board: &board, diagnosis_due: &diagnosis_due }.keep().await,
            None => std::future::pending().await,
        }
    };
    let obey = async {
        loop {
            tokio::select! {
                Some((wish, reply)) = wishes.recv() => {
                    let taken = Wish::read(&wish).and_then(|wish| runs.start(wish));
                    let _ = reply.send(taken.map_err(|error| format!("{error:#}")));
                }
                () = diagnosis_due.notified(), if !runs.is_running("why") => drop(runs.start(Wish::Why)),
                () = runs.next_end() => {}
            }
        }
    };
    let served = async {
        tokio::select! {
            shown = board.keep_showing(&console) => shown,
            never = Box::pin(watch) => Ok(never),
            never = obey => never,
        }
    };
    let ending = signals.unless_caught(served).await;
    drop(console);
    let _ = signals.unless_caught(runs.interrupt()).await;
    ending.map_or(Ok(Exit::Fine), |failed| failed.map(|never| match never {}))
}

fn of_files(args: &UiArgs) -> Result<Screen> {
    ensure!(args.from.iter().all(|path| path != Path::new("-")), "a check reads it again, so save it in a file first");
    let dossier = evidence::from_files(&args.from, Purpose::Why)?;
    let screen = Screen::of_dossier(evidence::saved_cluster(&args.from), &dossier);
    Ok(Screen { why: serde_json::to_value(why(&dossier))?, ..screen })
}

#[derive(Serialize)]
struct Address<'a> {
    format: Format<1>,
    url: &'a str,
}

impl Render for Address<'_> {
    fn render(&self, page: &mut Page) {
        page.line(self.url).line("Open that in a browser, and keep it to yourself. Ctrl-C ends the console.");
    }
}
