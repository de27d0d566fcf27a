//! What upstream calls things. Its Jobs are adopted and its labels trusted, so these must match to the byte.

use refit_model::Digest;

pub const CONTROLLER_LABEL: &str = "upgrade.cattle.io/controller";
pub const PLAN_LABEL: &str = "upgrade.cattle.io/plan";
pub(crate) const NODE_LABEL: &str = "upgrade.cattle.io/node";
pub(crate) const EXCLUSIVE_LABEL: &str = "upgrade.cattle.io/exclusive";
pub(crate) use refit_model::node::HOSTNAME_LABEL;
/// On what refit has made: `apply`, `prepare` or `pull`.
pub const PART_LABEL: &str = "refit.dev/part";
/// On a Job: the edition of the Plan that it was made from.
pub(crate) const EDITION_ANNOTATION: &str = "refit.dev/edition";
/// As the value of a [`hash_label`], it leaves the node out.
pub(crate) const DISABLED: &str = "disabled";

pub(crate) const MAX_NAME_CHARS: usize = 63;
const ROLLOUT_HASH_CHARS: usize = 12;

/// On a node, it is the only record that the Plan is done there.
pub(crate) fn hash_label(plan: &str) -> String {
    format!("plan.upgrade.cattle.io/{plan}")
}

pub(crate) fn rollout_name(plan: &str, hash: &str) -> String {
    format!("plan/{plan}/{}", String::from_iter(hash.chars().take(ROLLOUT_HASH_CHARS)))
}

/// The name of the Plan that a rollout is of.
pub fn rollout_of(rollout: &str) -> Option<&str> {
    Some(rollout.strip_prefix("plan/")?.split_once('/')?.0)
}

pub(crate) fn shortened(name: &str) -> String {
    if name.len() <= MAX_NAME_CHARS {
        return name.to_owned();
    }
    let ends_well = name.as_bytes().get(56).is_some_and(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    let (kept, digits) = if ends_well { (57, 5) } else { (56, 6) };
    let digest = Digest::of(name.as_bytes()).to_string();
    name.chars().take(kept).chain(['-']).chain(digest.chars().take(digits)).collect()
}

/// An image with neither a tag nor a digest gets the version.
pub fn tagged(image: &str, version: &str) -> String {
    let is_tag = version.len() <= 128
        && version.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && version.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-'));
    if !is_tag || image.contains('@') || image.rsplit('/').next().is_some_and(|last| last.contains(':')) {
        return image.to_owned();
    }
    let short = image.strip_prefix("docker.io/").unwrap_or(image);
    format!("{}:{version}", short.strip_prefix("library/").filter(|rest| !rest.contains('/')).unwrap_or(short))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_image_without_a_tag_gets_the_version() {
        for (image, expected) in [
            ("docker.io/library/ubuntu", "ubuntu:v1"),
            ("r.invalid:5000/a/b", "r.invalid:5000/a/b:v1"),
            ("docker.io/a/b:own", "docker.io/a/b:own"),
            ("a/b@sha256:ff", "a/b@sha256:ff"),
        ] {
            assert_eq!(tagged(image, "v1"), expected);
        }
        assert_eq!(tagged("a/b", "no tag"), "a/b");
    }

    #[test]
    fn a_long_name_never_has_two_dashes_before_its_digest() {
        let name = shortened(&format!("{}-{}", "a".repeat(56), "b".repeat(20)));
        assert_eq!((name.len(), &name[55..57], name.contains("--")), (63, "a-", false));
    }
}
