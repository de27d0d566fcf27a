#!/bin/bash
# Brings everything that nodes are made of up to date. Needs root, and no lab running.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"

declare -A package_of=([mmdebstrap]=mmdebstrap [ip]=iproute2 [ssh]=openssh-client [openssl]=openssl [curl]=curl)
missing=()
for program in "${!package_of[@]}"; do
  command -v "$program" >/dev/null || missing+=("${package_of[$program]}")
done
if ((${#missing[@]})); then
  command -v apt-get >/dev/null || die "install these first: ${missing[*]}"
  echo "lab: installing ${missing[*]}" >&2
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
fi

mkdir -p "$LAB_DIR"
[[ $(stat --file-system --format=%T "$LAB_DIR") != overlayfs ]] ||
  die "$LAB_DIR is on an overlay, which cannot hold the nodes' overlays: set REFIT_LAB_DIR to a folder on a disk"

for part in fetch rootfs images artifacts; do "$SCRIPTS/$part.sh"; done
