//! The edges between the releases of one architecture, and what the data makes of each.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;

use crate::{
    Data,
    data::{Amendment, Block},
    directives::Directives,
    mistake::Mistakes,
    selector::Selector,
    source::{Checked, Source, place_of},
};

/// The releases of one architecture, lowest first.
pub(crate) struct Lineup<'a> {
    pub architecture: &'static str,
    pub members: Vec<Member<'a>>,
}

pub(crate) struct Member<'a> {
    pub release: &'a Checked<'a>,
    pub amendments: Vec<&'a Amendment>,
    /// `VERSION+ARCHITECTURE`, in which patterns are searched.
    label: String,
    blocks: Vec<&'a Block>,
}

/// An edge that a release or the data declares.
pub(crate) struct Declared<'a> {
    /// From and to, as indices of members.
    pub ends: [usize; 2],
    /// Those that match it, with and without risks.
    pub blocks: Vec<&'a Block>,
    /// By a plain block, whatever risks it also has, or by metadata.
    pub is_removed: bool,
}

impl<'a> Lineup<'a> {
    pub fn of(architecture: &'static str, releases: &'a [Checked], data: &'a Data, mistakes: &mut Mistakes) -> Self {
        let mut members = BTreeMap::new();
        for release in releases {
            let Some(version) = release.name.on(architecture) else { continue };
            let amendments = data.amendments.iter().filter(|it| it.release.on(architecture) == Some(version)).collect();
            let (label, blocks) = (format!("{version}+{architecture}"), data.blocks_into(version, architecture));
            let first = members.entry(version).or_insert(Member { release, amendments, label, blocks });
            let (Source { payload: one, .. }, Source { payload: other, .. }) = (first.release.source, release.source);
            if one != other {
                let message = format!("both {one} and {other} have this version; remove one");
                mistakes.at(&place_of(version)).fatal("two-images", message);
            }
        }
        let members = members.into_values().filter(|member| !member.directives().any(|it| it.remove_release));
        Self { architecture, members: members.collect() }
    }

    /// In the order of their ends. An edge to or from a version that has no release is none.
    pub fn edges(&self) -> impl Iterator<Item = Declared<'a>> {
        let mut pairs = BTreeSet::new();
        for (own, member) in self.members.iter().enumerate() {
            for directives in member.directives() {
                pairs.extend(directives.add_previous.iter().filter_map(|it| Some([self.find(it)?, own])));
                pairs.extend(directives.add_next.iter().filter_map(|it| Some([own, self.find(it)?])));
            }
        }
        pairs.into_iter().map(|ends| {
            let [from, to] = ends.map(|end| &self.members[end]);
            let blocks: Vec<_> = to.blocks.iter().copied().filter(|block| block.from.matches(&from.label)).collect();
            let is_removed = blocks.iter().any(|block| block.risk.is_none()) || self.is_removed_by_metadata(from, to);
            Declared { ends, blocks, is_removed }
        })
    }

    pub fn find(&self, selector: &Selector) -> Option<usize> {
        let version = selector.on(self.architecture)?;
        self.members.binary_search_by(|member| member.version().cmp(version)).ok()
    }

    fn is_removed_by_metadata(&self, from: &Member, to: &Member) -> bool {
        let names = |list: &[Selector], member: &Member| {
            list.iter().any(|selector| selector.on(self.architecture) == Some(member.version()))
        };
        from.directives().any(|it| names(&it.remove_next, to))
            || to.directives().any(|it| {
                it.remove_all_previous
                    || names(&it.remove_previous, from)
                    || it.remove_previous_matching.as_ref().is_some_and(|pattern| pattern.matches(&from.label))
            })
    }

    /// Reports one cycle among `edges`, if there is any.
    pub fn check_for_cycles(&self, edges: &[[usize; 2]], mistakes: &mut Mistakes) {
        let Some(cycle) = cycle(self.members.len(), edges) else { return };
        let versions: Vec<_> = cycle.iter().map(|member| self.members[*member].version().to_string()).collect();
        let message = format!("updates go in a circle, {}; block one of these edges", versions.join(" -> "));
        mistakes.at(&place_of(&versions[0])).fatal("cycle", message);
    }
}

impl Member<'_> {
    pub fn version(&self) -> &Version {
        &self.release.name.version
    }

    fn directives(&self) -> impl Iterator<Item = &Directives> {
        self.amendments.iter().map(|amendment| &amendment.directives).chain([&self.release.directives])
    }
}

/// Its first node is also its last. The search keeps its own stack, since a chain of releases can be long.
fn cycle(nodes: usize, edges: &[[usize; 2]]) -> Option<Vec<usize>> {
    let mut untried = vec![Vec::new(); nodes];
    edges.iter().for_each(|&[from, to]| untried[from].push(to));
    let mut is_on_trail = vec![false; nodes];
    for start in 0..nodes {
        let mut trail = vec![start];
        while let Some(&here) = trail.last() {
            is_on_trail[here] = true;
            match untried[here].pop() {
                Some(next) if is_on_trail[next] => {
                    return Some(trail.into_iter().skip_while(|node| *node != next).chain([next]).collect());
                }
                Some(next) => trail.push(next),
                None => {
                    is_on_trail[here] = false;
                    trail.pop();
                }
            }
        }
    }
    None
}
