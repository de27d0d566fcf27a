//! The data against the releases that it is about.

use std::collections::BTreeSet;

use refit_model::text::some_of;

use crate::{
    Data,
    edges::Lineup,
    mistake::Mistakes,
    selector::{ARCHITECTURES, Selector},
    source::{Checked, place_of},
};

pub fn check(data: &Data, releases: &[Checked], mistakes: &mut Mistakes) {
    let lineups = ARCHITECTURES.map(|architecture| Lineup::of(architecture, releases, data, mistakes));
    let is_released = |selector: &Selector| lineups.iter().any(|lineup| lineup.find(selector).is_some());

    for channel in &data.channels {
        let missing: Vec<_> = channel.versions.iter().filter(|it| !is_released(it)).map(Selector::to_string).collect();
        if !missing.is_empty() {
            mistakes.at(&channel.file).warning("no-release", format!("there is no release of {}", some_of(&missing)));
        }
    }
    let listed: BTreeSet<_> = data.channels.iter().flat_map(|it| &it.versions).map(|it| &it.version).collect();
    for version in releases.iter().map(|release| &release.name.version).filter(|version| !listed.contains(version)) {
        mistakes.at(&place_of(version)).warning("in-no-channel", "it is in no channel, so no cluster is offered it");
    }

    let at_work: BTreeSet<_> = lineups.iter().flat_map(|lineup| check_edges(lineup, mistakes)).collect();
    for block in data.blocks().filter(|block| !at_work.contains(block.file.as_str())) {
        let message = match is_released(&block.to) {
            true => format!("`from` matches no edge to {}; check it", block.to),
            false => format!("there is no release of {}; check `to`", block.to),
        };
        mistakes.at(&block.file).warning("idle-block", message);
    }
}

/// Returns the files of the blocks that match an edge.
fn check_edges<'a>(lineup: &Lineup<'a>, mistakes: &mut Mistakes) -> BTreeSet<&'a str> {
    let (mut at_work, mut served) = (BTreeSet::new(), Vec::new());
    for edge in lineup.edges() {
        let [from, to] = edge.ends.map(|end| lineup.members[end].version());
        at_work.extend(edge.blocks.iter().map(|block| block.file.as_str()));
        if edge.is_removed {
            for block in edge.blocks.iter().filter(|block| block.risk.is_some()) {
                let message = format!(
                    "an edge to {to} has this risk and is also blocked; Cincinnati would serve it as conditional, and \
                     refit removes it"
                );
                mistakes.at(&block.file).warning("blocked-and-conditional", message);
            }
            continue;
        }
        if to < from {
            mistakes.at(&place_of(to)).warning("downgrade", format!("it is offered to {from}, which is higher"));
        }
        served.push(edge.ends);
    }
    lineup.check_for_cycles(&served, mistakes);
    at_work
}
