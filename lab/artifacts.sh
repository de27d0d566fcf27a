#!/bin/bash
# Lays out $LAB_DIR/artifacts as `refit upgrade --artifacts` reads it.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"

artifacts() {
  local arch version bin name
  arch=$(chroot "$LAB_DIR/rootfs/tree" dpkg --print-architecture)
  for version in "$OLD" "$NEW"; do
    bin=$version/bin/linux/$arch
    mkdir -p "$bin"
    for name in kubeadm kubelet kubectl; do
      ln "$LAB_DIR/tools/$version/$name" "$bin/"
      printf %s "$(sha256sum "$bin/$name" | cut -d' ' -f1)" >"$bin/$name.sha256"
    done
    cp --recursive --link "$LAB_DIR/images/$version" "$version/images"
  done
}

cached artifacts artifacts "$SCRIPTS/artifacts.sh" "$LAB_DIR/images/.stamp"
