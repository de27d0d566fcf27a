#!/bin/bash
# Packs a stand-in for rancher/rke2-upgrade, and prints the archive's path. Run `rancher.sh rke2 release` first.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=lab/image.sh
. "$SCRIPTS/image.sh"

cd "$(mktemp --directory --tmpdir="$RUN")"
tar -xf "$LAB_DIR/images/busybox.tar" base.tar
cp "$RUN/releases/$NEW+rke2r1"/rke2.linux-* rke2
image image.tar "rke2-upgrade:$NEW-rke2r1" '["rke2-upgrade"]' rke2 "$SCRIPTS/standins/rke2-upgrade" "$LAB_DIR/tools/$NEW/kubectl"
echo "$PWD/image.tar"
