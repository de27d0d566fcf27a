#!/bin/bash
# Packs kubeadm, kubelet and kubectl as Debian packages, in $LAB_DIR/packages/<minor>/deb: a flat repository per minor.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"

TREE=$LAB_DIR/rootfs/tree
declare -A unit_file_of=([kubelet]=kubelet.service [kubeadm]=kubelet.service.d/10-kubeadm.conf)

sha256() { sha256sum "$1" | cut -d' ' -f1; }

# package NAME VERSION: builds it in this folder, and prints its entry for the index.
package() {
  local name=$1 version=${2#v}-1.1 unit_file=${unit_file_of[$1]:-} arch deb
  arch=$(chroot "$TREE" dpkg --print-architecture)
  deb=${name}_${version}_$arch.deb
  mkdir -p root/{DEBIAN,usr/bin}
  ln "$LAB_DIR/tools/$2/$name" root/usr/bin/
  [[ -z $unit_file ]] || install -D -m 644 {"$TREE",root}"/lib/systemd/system/$unit_file"
  (cd root && find . -path ./DEBIAN -prune -o -type f -printf '%P\n' | xargs md5sum) >root/DEBIAN/md5sums
  tee root/DEBIAN/control <<END
Package: $name
Version: $version
Architecture: $arch
Maintainer: refit's lab <lab@lab.invalid>
Description: $name for refit's lab
END
  dpkg-deb -Znone --root-owner-group --build root "$deb" >/dev/null
  rm -r root
  printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$deb" "$(stat --format=%s "$deb")" "$(sha256 "$deb")"
}

# repository VERSION
repository() (
  mkdir -p "${1%.*}/deb"
  cd "${1%.*}/deb" || exit
  for name in kubeadm kubelet kubectl; do package "$name" "$1"; done >Packages
  cat >Release <<END
Date: $(date --utc --rfc-email)
SHA256:
 $(sha256 Packages) $(stat --format=%s Packages) Packages
END
)

packages() {
  umask 022 # dpkg-deb refuses a control folder that others cannot read
  repository "$OLD"
  repository "$NEW"
}

cached packages packages "$SCRIPTS/packages.sh" "$LAB_DIR/rootfs/.stamp"
