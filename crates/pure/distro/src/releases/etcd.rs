//! Facts about etcd's own releases.

use refit_model::Version;

/// The patch that every member needs before etcd moves on from `running`'s minor (etcd's upgrade guides).
pub fn etcd_stop_before_next_minor(running: &Version) -> Option<Version> {
    match (running.major, running.minor) {
        (3, 5) => Some(Version::new(3, 5, 26)),
        (3, 6) => Some(Version::new(3, 6, 11)),
        _ => None,
    }
}

/// For a source that cannot be listed.
pub fn newest_known_etcd(major: u32, minor: u32) -> Option<Version> {
    let known = [(2, 32), (3, 27), (4, 37), (5, 32), (6, 14)].map(|(minor, patch)| Version::new(3, minor, patch));
    known.into_iter().find(|version| (version.major, version.minor) == (major, minor))
}

/// Whether its tools know `--bump-revision`.
pub fn bumps_revision(etcd: &Version) -> bool {
    let etcd = etcd.core();
    etcd >= Version::new(3, 5, 10) || (Version::new(3, 4, 27)..Version::new(3, 5, 0)).contains(&etcd)
}

/// A member that is killed may come back without a write that it had applied.
pub fn loses_writes(etcd: &Version) -> bool {
    (Version::new(3, 5, 0)..Version::new(3, 5, 3)).contains(&etcd.core())
}

/// Whether that release refuses to start with the flag (by its own word up to 3.5, and then by the upgrade guides).
pub fn removes_etcd_flag(etcd: &Version, flag: &str) -> bool {
    let since = match flag {
        "ca-file" | "peer-ca-file" => 4,
        "debug" | "experimental-backend-bbolt-freelist-type" | "log-output" | "log-package-levels" => 5,
        "enable-v2" | "experimental-enable-v2v3" => 6,
        _ if flag.starts_with("proxy") => 6,
        _ if flag.starts_with("experimental-") => 7,
        _ => return false,
    };
    etcd.core() >= Version::new(3, since, 0)
}
