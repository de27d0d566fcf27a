//! The plan of a restore or a rollback, with what it loses.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use refit_distro::rollback::Way;
use refit_model::{
    Version,
    holdings::{Change, Loss},
    procedure::Procedure,
    rollout::{Disruption, Rollout},
    text::some_of,
};
use serde::Serialize;

use super::page::{CAUTION, Page, Render, STRONG};

/// Of resources, and of volumes. JSON has them all.
const MAX_ROWS: usize = 25;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RestorePlan {
    pub rollback: Option<Rollback>,
    /// `None` for a rollback that needs no restore.
    pub backup: Option<PathBuf>,
    pub taken_at: Option<Timestamp>,
    /// An earlier run has begun it.
    pub continues: bool,
    /// `None` if the present state cannot be read.
    pub loss: Option<Loss>,
    pub phases: Vec<PhasePlan>,
    pub cautions: Vec<String>,
}

#[derive(Serialize)]
pub struct Rollback {
    pub from: Version,
    pub to: Version,
    pub way: Way,
}

#[derive(Serialize)]
pub struct PhasePlan {
    name: String,
    hosts: Vec<String>,
    drains: bool,
}

impl PhasePlan {
    pub fn new(name: &str, hosts: impl IntoIterator<Item = String>) -> Self {
        Self { name: name.to_owned(), hosts: hosts.into_iter().collect(), drains: false }
    }

    pub fn all_of(procedure: &Procedure) -> Vec<Self> {
        procedure
            .phases
            .iter()
            .map(|phase| Self::new(&phase.name, phase.steps.iter().map(|(host, _)| host.clone())))
            .collect()
    }

    pub fn of_rollout(rollout: &Rollout) -> Self {
        let drains = rollout.targets.iter().any(|target| target.disruption == Disruption::Drain);
        Self { drains, ..Self::new(&rollout.name, rollout.targets.iter().map(|target| target.host.clone())) }
    }
}

impl Render for RestorePlan {
    fn render(&self, page: &mut Page) {
        if let Some(Rollback { from, to, way }) = &self.rollback {
            let way = match way {
                Way::Workers => "the workers alone. No data is lost",
                Way::Programs => "by the old programs and files alone. No data is lost",
                Way::Restore => "by the old programs and files, and the backup",
            };
            page.field("Rollback", format!("{from} to {to}, {way}"));
        }
        if let Some(backup) = &self.backup {
            let taken = self.taken_at.map(|at| at.strftime(", taken %F %T UTC").to_string()).unwrap_or_default();
            page.field("Backup", format!("{}{taken}", backup.display()));
        }
        if self.continues {
            page.field("State", "an earlier run has begun this, and its finished steps do not run again");
        }
        let row = |phase: &PhasePlan| {
            [phase.name.clone(), some_of(&phase.hosts) + if phase.drains { " (drained)" } else { "" }]
        };
        page.end().table(["PHASE", "HOSTS"], self.phases.iter().map(row)).end();
        self.loss.iter().for_each(|loss| loss.render(page));
        for caution in &self.cautions {
            page.styled(CAUTION, "Note:").line(format!(" {caution}"));
        }
    }
}

impl Render for Loss {
    fn render(&self, page: &mut Page) {
        if self.resources.is_empty() {
            page.line("Nothing has changed since the backup, but for events and leases.").end();
            return;
        }
        page.styled(STRONG, "Lost: all that has happened since the backup").end();
        let mut resources: Vec<_> = self.resources.iter().collect();
        resources.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.values().sum::<usize>()));
        let row = |(name, counts): &(&String, &BTreeMap<Change, usize>)| {
            let count = |change| counts.get(&change).map_or("-".to_owned(), usize::to_string);
            [(*name).clone(), count(Change::Created), count(Change::Changed), count(Change::Deleted)]
        };
        page.table(["RESOURCE", "CREATED", "CHANGED", "DELETED"], resources.iter().take(MAX_ROWS).map(row));
        more(page, resources.len());
        if self.volumes.is_empty() {
            return;
        }
        page.styled(STRONG, "Volumes changed since the backup").end();
        let row = |(name, change): (&String, &Change)| {
            let consequence = match change {
                Change::Created => "created: the object goes, and its storage is left behind",
                Change::Changed => "changed: the object goes back, and its storage stays as it is",
                Change::Deleted => "deleted: the object returns, and its storage may be gone",
            };
            [name.clone(), consequence.to_owned()]
        };
        page.table(["OBJECT", "SINCE"], self.volumes.iter().take(MAX_ROWS).map(row));
        more(page, self.volumes.len());
    }
}

fn more(page: &mut Page, rows: usize) {
    if rows > MAX_ROWS {
        page.line(format!("and {} more, which -o json lists", rows - MAX_ROWS));
    }
    page.end();
}
