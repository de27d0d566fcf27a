//! Faults of single releases.

use refit_model::Version;

/// An RKE2 server that cannot update the namespace kube-system at its start gives up.
/// Returns the first release of that minor or a later one that does not, if `release` does.
pub fn rke2_namespace_fault_mended_in(release: &Version) -> Option<Version> {
    let mended = [(27, 15), (28, 11), (29, 6), (30, 2)].map(|(minor, patch)| Version::new(1, minor, patch));
    mended.into_iter().find(|mended| mended.minor >= release.minor).filter(|mended| release.core() < *mended)
}
