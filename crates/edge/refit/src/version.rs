//! Reads and changes the ClusterVersion, beside the engine's goal in it.

use anyhow::{Context, Result, anyhow, bail};
use refit_cluster::{CLUSTER_VERSION, Group, Kube};
use refit_engine::world::{ReadError, Refusal, Write};
use refit_release::{PAUSED_ANNOTATION, VersionObject};
use serde_json::{Value, json};

/// It has few writers, and none of them is fast.
const TRIES: usize = 10;

#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub cluster: &'a Kube,
    pub group: Group,
}

impl<'a> Versions<'a> {
    pub async fn own(cluster: &'a Kube) -> Result<Self, ReadError> {
        Ok(Self { cluster, group: cluster.group().await? })
    }

    /// The one that says how the cluster stands: OKD's own, or else refit's.
    pub async fn leading(cluster: &'a Kube) -> Result<Option<(Self, VersionObject)>, ReadError> {
        for group in [Group::OpenShift, Group::Refit] {
            let versions = Self { cluster, group };
            match versions.read().await {
                Ok(Some(version)) => return Ok(Some((versions, version))),
                // A role that is cut to refit's own group.
                Err(ReadError::Refused(_)) if group == Group::OpenShift => {}
                outcome => drop(outcome?),
            }
        }
        Ok(None)
    }

    pub async fn read(self) -> Result<Option<VersionObject>, ReadError> {
        let found = self.cluster.get(&self.group.versions(), CLUSTER_VERSION).await?;
        let unreadable = |error| ReadError::Refused(format!("the ClusterVersion cannot be understood: {error}"));
        found.map(serde_json::from_value).transpose().map_err(unreadable)
    }

    /// Lets `change` work on the status as it is now, and writes only if that has changed it. Returns it as it was.
    pub async fn amend(self, change: impl Fn(&mut VersionObject)) -> Result<VersionObject> {
        for _ in 0..TRIES {
            let old = self.read().await?.context("the cluster has no ClusterVersion; run `refit install`")?;
            let mut new = old.clone();
            // It marks the object as refit's.
            new.status.own();
            change(&mut new);
            if new.status == old.status {
                return Ok(old);
            }
            let (versions, both) = (self.group.versions(), [json!(old.status), json!(new.status)]);
            match self.cluster.replace_in_status(&versions, CLUSTER_VERSION, &old.metadata.resource_version, both).await
            {
                Write::Refused(Refusal::Conflict) => {}
                ended => return ended.done().map(|()| old).map_err(|error| anyhow!(error)),
            }
        }
        bail!("the ClusterVersion keeps changing")
    }

    pub async fn merge(self, patch: &Value) -> Write {
        self.cluster.merge(&self.group.versions(), CLUSTER_VERSION, patch).await
    }

    /// Returns whether a release was being applied.
    pub async fn pause_release(self) -> Result<bool> {
        let status = self.read().await?.unwrap_or_default().status;
        if status.accepted().is_none() || !status.is_updating() {
            return Ok(false);
        }
        self.annotate(PAUSED_ANNOTATION, Some("true")).await.map(|()| true)
    }

    /// `None` removes it.
    pub async fn annotate(self, key: &str, value: Option<&str>) -> Result<()> {
        self.merge(&json!({"metadata": {"annotations": {key: value}}})).await.done().map_err(|error| anyhow!(error))
    }
}
