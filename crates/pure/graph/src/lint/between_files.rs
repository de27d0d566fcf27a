//! Declarations that get in each other's way.

use std::collections::BTreeMap;

use crate::{Data, data::Block, mistake::Mistakes};

pub fn check(data: &Data, mistakes: &mut Mistakes) {
    channels_with_one_name(data, mistakes);
    blocks_with_one_target(data, mistakes);
    risks(data, mistakes);
}

fn channels_with_one_name(data: &Data, mistakes: &mut Mistakes) {
    let mut files = BTreeMap::new();
    for channel in &data.channels {
        if let Some(other) = files.insert(&channel.name, &channel.file) {
            let message = format!("{other} also declares {}, which has the versions of both", channel.name);
            mistakes.at(&channel.file).warning("duplicate", message);
        }
    }
}

fn blocks_with_one_target(data: &Data, mistakes: &mut Mistakes) {
    let mut earlier = BTreeMap::<_, Vec<&Block>>::new();
    for block in data.blocks().filter(|block| block.risk.is_none()) {
        let others = earlier.entry(&block.to.version).or_default();
        let rival = others.iter().find(|other| {
            other.to.architecture.zip(block.to.architecture).is_none_or(|(one, other)| one == other)
                && other.from.as_str() != block.from.as_str()
        });
        if let Some(rival) = rival {
            let message = format!(
                "{} also blocks edges to {}; Cincinnati would keep only one of the two, so join their `from` with `|`",
                rival.file, block.to.version
            );
            mistakes.at(&block.file).error("blocks-collide", message);
        }
        others.push(block);
    }
}

fn risks(data: &Data, mistakes: &mut Mistakes) {
    let mut by_name = BTreeMap::new();
    for (block, risk) in data.blocks().filter_map(|block| Some((block, block.risk.as_ref()?))) {
        let mut notes = mistakes.at(&block.file);
        if let Some(architecture) = block.to.architecture {
            let message = format!("Cincinnati would remove these edges on all architectures but {architecture}");
            notes.warning("risk-on-one-architecture", message);
        }
        // Once for each list of rules, and not for each of its files.
        let variants: &mut Vec<(_, &str)> = by_name.entry(&risk.name).or_default();
        if variants.iter().all(|(rules, _)| *rules != &risk.matching_rules) {
            if let Some((_, other)) = variants.first() {
                let name = &risk.name;
                let message = format!("{name} has other rules in {other}, and OpenShift evaluates a name only once");
                notes.warning("risk-differs", message);
            }
            variants.push((&risk.matching_rules, &block.file));
        }
    }
}
