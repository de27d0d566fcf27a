//! `--notify`: tells a webhook when an upgrade starts, halts and ends.

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    future::pending,
};

use anyhow::{Context, Error, Result};
use jiff::Timestamp;
use refit_engine::{Event, Outcome};
use refit_fetch::Webhook;
use refit_model::{goal::Goal, ledger::Failure};
use serde_json::json;
use tokio::sync::Notify;

use crate::{cli::PolicyArgs, view};

#[derive(Default)]
pub struct Herald {
    webhook: Option<Webhook>,
    cluster: String,
    began: Notify,
    is_at_work: Cell<bool>,
    /// The operator tries a halted upgrade again and again.
    told: RefCell<Vec<News>>,
}

#[derive(PartialEq)]
struct News {
    goal: String,
    event: &'static str,
    cause: String,
}

impl Herald {
    pub fn new(args: &PolicyArgs, cluster: String) -> Result<Self> {
        let webhook = args.watch.notify.as_deref().map(Webhook::new).transpose().map_err(Error::msg);
        Ok(Self { webhook: webhook.context("--notify")?, cluster, ..Self::default() })
    }

    /// For each of the engine's events.
    pub fn hear(&self, event: &Event) {
        if let Event::TookUp { is_new } = event {
            self.is_at_work.set(true);
            is_new.then(|| self.began.notify_one());
        }
    }

    /// After a person has asked for another try, the same halt is news again.
    pub fn forget_halts(&self) {
        self.told.borrow_mut().retain(|news| news.event != "halted");
    }

    /// An engine that only follows another leaves it to that one.
    pub async fn around(&self, goal: &Goal, run: impl Future<Output = Outcome>) -> Outcome {
        let start = async {
            self.began.notified().await;
            self.tell(goal, "started", "has started".to_owned(), String::new()).await;
            pending::<Infallible>().await
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            never = start => match never {},
        };
        if self.is_at_work.take() {
            self.end(goal, &outcome).await;
        }
        outcome
    }

    async fn end(&self, goal: &Goal, outcome: &Outcome) {
        match outcome {
            Outcome::Completed => self.tell(goal, "completed", "is complete".to_owned(), String::new()).await,
            Outcome::Aborted => self.tell(goal, "aborted", "was aborted".to_owned(), String::new()).await,
            Outcome::Stopped(reason) => {
                self.tell(goal, "halted", format!("has stopped: {reason}"), String::new()).await
            }
            Outcome::Halted(failures) => {
                let said = Failure::listed(failures);
                let kinds = Vec::from_iter(failures.iter().map(|failure| (failure.kind, &failure.host)));
                self.tell(goal, "halted", format!("has halted: {said}"), format!("{kinds:?}")).await
            }
            Outcome::Halfway | Outcome::Displaced => {}
        }
    }

    /// Once for each `cause`.
    async fn tell(&self, goal: &Goal, event: &'static str, predicate: String, cause: String) {
        let news = News { goal: goal.id.clone(), event, cause };
        let Some(webhook) = self.webhook.as_ref().filter(|_| !self.told.borrow().contains(&news)) else { return };
        let (cluster, from, to) = (&self.cluster, &goal.from, goal.target());
        let text = format!("The upgrade of {cluster} from {from} to {to} {predicate}");
        // Chat servers read what is between angle brackets as links and mentions.
        let text = refit_dumps::scrub(&text).unwrap_or(text).replace('<', "‹").replace('>', "›");
        let body = json!({
            "format": 1, "event": event, "time": Timestamp::now(), "cluster": cluster, "id": goal.id, "from": from, "to": to, "text": text,
        });
        match webhook.post(&body).await {
            Ok(()) => {
                self.told.borrow_mut().retain(|news| news.goal == goal.id);
                self.told.borrow_mut().push(news);
            }
            Err(error) => view::warning(&format!("the webhook has not heard that it {event}: {error}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use axum::{Router, http::StatusCode, routing::post};
    use refit_model::Version;
    use serde_json::Value;

    use super::*;

    #[tokio::test]
    async fn each_event_is_posted_once_as_text_and_a_refusal_names_no_path() {
        let (listener, (post_box, posted)) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), channel());
        let server = format!("http://{}", listener.local_addr().unwrap());
        let take = async move |body: String| post_box.send(serde_json::from_str::<Value>(&body).unwrap()).unwrap();
        let routes = Router::new().route("/hook", post(take)).fallback(async || StatusCode::FORBIDDEN);
        tokio::spawn(axum::serve(listener, routes).into_future());
        let webhook = |path| Webhook::new(&format!("{server}/{path}")).unwrap();
        let herald = Herald { webhook: Some(webhook("hook")), cluster: "prod".to_owned(), ..Herald::default() };

        let (goal, stopped) =
            (refit_sim::sample::goal(&[Version::new(1, 34, 3)]), Outcome::Stopped("<!all> token=hunter22".into()));
        for (taken_up, outcome) in [
            (Some(true), stopped.clone()),
            (Some(false), stopped),
            (None, Outcome::Aborted),
            (Some(false), Outcome::Completed),
        ] {
            let run = async {
                taken_up.into_iter().for_each(|is_new| herald.hear(&Event::TookUp { is_new }));
                while herald.told.borrow().is_empty() {
                    tokio::task::yield_now().await;
                }
                outcome
            };
            herald.around(&goal, run).await;
        }

        herald.forget_halts();
        herald.end(&goal, &Outcome::Stopped(String::new())).await;

        let posted = Vec::from_iter(posted.try_iter());
        assert_eq!(Vec::from_iter(posted.iter().map(|it| &it["event"])), ["started", "halted", "completed", "halted"]);
        assert_eq!(
            posted[1]["text"],
            "The upgrade of prod from v1.33.4 to v1.34.3 has stopped: ‹!all› token=[redacted]"
        );
        assert_eq!(webhook("secret").post(&posted[0]).await, Err(format!("{server}: it answers 403 Forbidden")));
    }
}
