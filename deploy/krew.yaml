# `cargo xtask dist` adds the version and the platforms.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: refit
spec:
  shortDescription: Upgrade kubeadm, k3s, RKE2 and OKD clusters
  description: |
    Says what would go wrong in an upgrade of a self-managed cluster, does the
    upgrade, and finds the cause of a stuck one, whichever tool started it.
  caveats: |
    Where a message names a command as `refit`, run `kubectl refit`.
    An upgrade needs root on the nodes, over SSH or through privileged pods.
