#!/bin/bash
# Unpacks Debian's build of the reference registry, and prints the program's path.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"

download() {
  apt-get download -qq docker-registry 2>/dev/null || { apt-get update -qq && apt-get download -qq docker-registry; }
  dpkg-deb --fsys-tarfile docker-registry_*.deb | tar -x --strip-components=3 ./usr/bin/docker-registry
  rm docker-registry_*.deb
}

cached registry download "$SCRIPTS/registry.sh"
echo "$LAB_DIR/registry/docker-registry"
