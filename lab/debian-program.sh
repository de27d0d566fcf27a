#!/bin/bash
# debian-program.sh PACKAGE PROGRAM: unpacks one program of a Debian package, installs nothing, and prints its path.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"

[[ $# == 2 ]] || die "usage: debian-program.sh PACKAGE PROGRAM"
PACKAGE=$1 PROGRAM=$2

download() {
  apt-get download -qq "$PACKAGE" 2>/dev/null || { apt-get update -qq && apt-get download -qq "$PACKAGE"; }
  dpkg-deb --fsys-tarfile ./*.deb | tar -x --strip-components=3 "./usr/bin/$PROGRAM"
  rm ./*.deb
}

cached "$PROGRAM" download "$SCRIPTS/debian-program.sh"
echo "$LAB_DIR/$PROGRAM/$PROGRAM"
