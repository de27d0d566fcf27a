//! The Plans' channels, asked in the background, so that a dead one holds nothing up.

use std::{collections::BTreeMap, time::Duration};

use futures::FutureExt;
use refit_engine::world::ReadError;
use refit_suc::Plan;
use tokio::{
    task::JoinSet,
    time::{Instant, timeout, timeout_at},
};

use crate::operator::Operator;

const DEADLINE: Duration = Duration::from_secs(30);
/// So that a new Plan does not begin with an error in its status.
const FIRST_ANSWER_WITHIN: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// By URL, so that Plans with one channel move together.
#[derive(Default)]
pub struct Channels {
    known: BTreeMap<String, Channel>,
    asking: JoinSet<(String, Result<String, String>)>,
}

struct Channel {
    answer: Option<Result<String, String>>,
    /// `None` while it is being asked.
    next: Option<Instant>,
}

impl Channels {
    pub fn answer(&self, url: &str) -> Result<String, String> {
        let answer = self.known.get(url).and_then(|channel| channel.answer.clone());
        answer.unwrap_or_else(|| Err("the channel has not answered yet".to_owned()))
    }

    pub async fn poll(&mut self, operator: &Operator<'_>, plans: &[Plan]) -> Result<(), ReadError> {
        let followers = || plans.iter().filter(|plan| plan.spec.version.is_empty() && !plan.spec.channel.is_empty());
        self.known.retain(|url, _| followers().any(|plan| plan.spec.channel == *url));
        let mut patience = Instant::now();
        for plan in followers() {
            let (url, current, bell) =
                (plan.spec.channel.clone(), plan.status.latest_version.clone(), operator.bell.clone());
            match self.known.get(&url) {
                Some(channel) if channel.next.is_none_or(|next| next > Instant::now()) => continue,
                Some(_) => {}
                None => patience = Instant::now() + FIRST_ANSWER_WITHIN,
            }
            let namespace = operator.live.cluster.get("/api/v1/namespaces", "kube-system").await?.unwrap_or_default();
            self.known.entry(url.clone()).or_insert(Channel { answer: None, next: None }).next = None;
            self.asking.spawn(async move {
                let cluster_id = namespace["metadata"]["uid"].as_str().unwrap_or_default();
                let answer = timeout(DEADLINE, refit_fetch::latest_of_plan(&url, cluster_id, current.as_deref())).await;
                bell.notify_one();
                (
                    url,
                    answer
                        .unwrap_or_else(|_| Err(format!("the channel gave no answer within {} s", DEADLINE.as_secs()))),
                )
            });
        }
        while let Some(Ok((url, answer))) = timeout_at(patience, self.asking.join_next()).map(|it| it.ok()?).await {
            let pause = if answer.is_ok() { operator.contract.polling_interval.unsigned_abs() } else { RETRY_AFTER };
            if let Some(channel) = self.known.get_mut(&url) {
                *channel = Channel { answer: Some(answer), next: Instant::now().checked_add(pause) };
            }
        }
        Ok(())
    }
}
