//! What each Kubernetes distribution needs for an upgrade.
