//! From the API's objects to the board.

use std::collections::BTreeMap;

use refit_engine::world::ReadError;
use refit_suc::{Board, Entry, Job, Latest, PLAN_LABEL, Plan, Rules};
use serde_json::Value;

use super::Steward;

impl Steward<'_> {
    pub async fn read(&mut self) -> Result<(), ReadError> {
        let (operator, cluster) = (self.operator, &self.operator.live.cluster);
        let (plans, jobs) = (operator.in_namespace("apis/upgrade.cattle.io/v1", "plans"), self.jobs());
        let (plans, jobs) = futures::try_join!(cluster.list(&plans, None), cluster.list(&jobs, Some(PLAN_LABEL)))?;
        let plans: Vec<_> = plans.into_iter().map(Plan::read).collect();
        self.channels.poll(operator, &plans).await?;

        let mut entries = BTreeMap::new();
        for plan in plans {
            let entry = self.resolve(plan).await?;
            entries.insert(entry.plan.name().to_owned(), entry);
        }
        let jobs = jobs.iter().filter_map(|job| Job::read(job, &operator.contract.controller));
        self.board = Board { entries, jobs: jobs.collect() };
        self.vetting.recall(&mut self.board);
        Ok(())
    }

    /// A fault of the Plan's own goes into its entry, so that the others go on.
    async fn resolve(&mut self, plan: Plan) -> Result<Entry, ReadError> {
        let (version, mut unresolved) = match (plan.spec.version.as_str(), plan.spec.channel.as_str()) {
            ("", "") => (None, Some("cannot resolve plan: missing channel and version".to_owned())),
            ("", channel) => match self.channels.answer(channel) {
                Ok(version) => (Some(version), None),
                Err(error) => (plan.status.latest_version.clone(), Some(error)),
            },
            (version, _) => (Some(version.to_owned()), None),
        };
        let secrets = self.secrets_of(&plan).await?;
        let latest = version.map(|version| Latest::of(&plan, &version, &secrets?)).transpose();
        unresolved = latest.as_ref().err().cloned().or(unresolved);
        let mut entry = Entry {
            rules: Rules::of(&plan),
            latest: latest.ok().flatten(),
            unresolved,
            blocker: None,
            has_begun: false,
            plan,
        };
        entry.has_begun = entry.rollout_name().is_some_and(|name| self.begun.contains(&name));
        Ok(entry)
    }

    async fn secrets_of(&self, plan: &Plan) -> Result<Result<BTreeMap<String, Value>, String>, ReadError> {
        let (collection, mut secrets) = (self.operator.in_namespace("api/v1", "secrets"), BTreeMap::new());
        for mount in &plan.spec.secrets {
            match self.operator.live.cluster.get(&collection, &mount.name).await {
                Err(ReadError::Refused(reason)) => return Ok(Err(reason)),
                found => secrets.extend(found?.map(|secret| (mount.name.clone(), secret))),
            }
        }
        Ok(Ok(secrets))
    }
}
