# `cargo xtask dist` sets the versions and the image, and adds crds/ and files/ from what `refit install` applies.
apiVersion: v2
name: refit
description: Upgrades self-managed Kubernetes clusters
type: application
version: "@VERSION@"
appVersion: "@VERSION@"
