//! The plans of `refit etcd upgrade` and `refit etcd defrag`.

use std::path::PathBuf;

use refit_etcd::Defragmented;
use refit_model::{Version, text::counted};
use serde::Serialize;

use super::{
    etcd::Members,
    page::{CAUTION, Page, Render},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EtcdUpgradePlan {
    pub before: Members,
    pub hops: Vec<Hop>,
    /// It passes 3.4.
    pub drops_v2: bool,
    pub backup_folder: PathBuf,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hop {
    pub version: Version,
    /// As the leader stands now.
    pub members: Vec<String>,
    /// It is a new minor.
    pub is_one_way: bool,
}

#[derive(Serialize)]
pub struct DefragPlan {
    pub before: Members,
    pub done: Vec<Defragmented>,
}

impl Render for EtcdUpgradePlan {
    fn render(&self, page: &mut Page) {
        page.field("Backups", format!("{}, before each release", self.backup_folder.display())).end();
        self.before.render(page);
        let row = |hop: &Hop| {
            let no_return = if hop.is_one_way { "when its last member starts" } else { "-" };
            [hop.version.to_string(), hop.members.join(", then "), no_return.to_owned()]
        };
        page.end().table(["RELEASE", "MEMBERS", "POINT OF NO RETURN"], self.hops.iter().map(row)).end();
        if self.hops.iter().any(|hop| hop.is_one_way) {
            page.styled(CAUTION, "Note:").line(
                " until then a member that fails goes back by itself. Afterwards only a restore does, and loses all later writes.",
            );
        }
        if self.drops_v2 {
            page.styled(CAUTION, "Note:").line(" from 3.4 on, clients of the v2 API need etcd to have --enable-v2.");
        }
        outage(&self.before, page);
    }
}

impl Render for DefragPlan {
    fn render(&self, page: &mut Page) {
        self.before.render(page.end());
        outage(&self.before, page);
    }
}

fn outage(members: &Members, page: &mut Page) {
    if members.voters < 3 {
        page.styled(CAUTION, "Note:")
            .line(format!(" with {}, etcd may be down while one is worked on.", counted(members.voters, "voter")));
    }
}
