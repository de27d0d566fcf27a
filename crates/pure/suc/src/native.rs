//! Plans that are handed to refit's own upgrade.

use refit_model::{Version, finding::Waiver, node::Node, text::some_of};

use crate::{Board, Entry, Scene};

impl Board {
    /// The oldest release that such a Plan wants now, with its waivers.
    pub fn native_wish(&self, scene: Scene<'_>) -> Option<(Version, Vec<Waiver>)> {
        let is_open = |it: &&Entry| {
            it.is_native() && self.wait_of(it, scene).is_none() && self.native_obstacle(it, scene).is_none()
        };
        let wishes = self.entries.values().filter(is_open).filter_map(|entry| {
            let release = entry.release().filter(|it| entry.due(scene.snapshot).iter().any(|node| lags(node, it)))?;
            Some((release, entry.rules.as_ref().ok()?.waivers.clone()))
        });
        wishes.min_by(|a, b| a.0.cmp(&b.0))
    }

    /// That upgrade takes every node, so each must be due for the same release under a Plan whose window is open.
    pub(crate) fn native_obstacle(&self, entry: &Entry, scene: Scene<'_>) -> Option<String> {
        entry.latest.as_ref().filter(|_| entry.is_native())?;
        let Some(release) = entry.release() else {
            return Some("refit.dev/native needs a release of Kubernetes, k3s or RKE2 as the version".to_owned());
        };
        let alike = self
            .entries
            .values()
            .filter(|it| it.release().as_ref() == Some(&release) && !it.is_outside_window(scene.now));
        let covered: Vec<_> = alike.flat_map(|it| it.due(scene.snapshot)).map(|node| &node.name).collect();
        let others =
            scene.snapshot.nodes.values().filter(|node| lags(node, &release) && !covered.contains(&&node.name));
        let others: Vec<_> = others.map(|node| &node.name).collect();
        (!others.is_empty() && !entry.is_outside_window(scene.now)).then(|| {
            format!("refit's own upgrade would also take {}, for which no Plan wants {release} now", some_of(&others))
        })
    }
}

fn lags(node: &Node, release: &Version) -> bool {
    !node.is_windows() && node.kubelet.as_ref() < Some(release)
}
