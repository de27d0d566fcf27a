#!/bin/bash
# release.sh VERSION: lays out one more release of Kubernetes for --artifacts, and prints the folder. Run build.sh first.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"
# shellcheck source=lab/conda.sh
. "$SCRIPTS/conda.sh"
# shellcheck source=lab/image.sh
. "$SCRIPTS/image.sh"

[[ ${1:-} =~ ^v[0-9.]+$ ]] || die "usage: release.sh VERSION"
VERSION=$1

release() {
  local programs=$PWD/scratch/prefix/bin bin name
  bin=$VERSION/bin/linux/$(chroot "$TREE" dpkg --print-architecture)
  conda_create "${programs%/bin}" kubernetes-{server,client}="${VERSION#v}"
  install -D -t "$bin" "$programs"/kube{adm,let,ctl}
  for name in kube{adm,let,ctl}; do sha256sum <"$bin/$name" | cut -d' ' -f1 >"$bin/$name.sha256"; done
  tar -xf "$LAB_DIR/images/busybox.tar" base.tar
  component_images "$VERSION" "$programs" "$VERSION/images"
  rm -rf scratch base.tar
}

cached "release-$VERSION" release "$SCRIPTS"/{release,conda,image}.sh "$LAB_DIR/images/.stamp"
echo "$LAB_DIR/release-$VERSION"
