#!/bin/bash
# Packs the fetched programs into container images in $LAB_DIR/images, in the format of `docker save`.
# They are named lab.invalid/..., which can never be pulled.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"
# shellcheck source=lab/image.sh
. "$SCRIPTS/image.sh"

TOOLS=$LAB_DIR/tools

# The layer that all images share: busybox, glibc for etcd, and iptables for kube-proxy.
base_layer() {
  local name
  mkdir -p base/{bin,usr/sbin,etc}
  mkdir -m 1777 base/tmp
  cp "$TREE/bin/busybox" base/bin/
  for name in $(base/bin/busybox --list | grep -vx busybox); do ln -s busybox "base/bin/$name"; done
  chroot "$TREE" sh -c 'ldd /usr/sbin/xtables-nft-multi
      ls /usr/sbin/xtables-nft-multi /usr/lib/*/xtables/* /lib/*/libm.so.6 /lib/*/libpthread.so.0' |
    grep -o '/[^ ]*' | cut -c2- | chroot "$TREE" tar -chf - --files-from=- | tar -C base -xf -
  for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "base/usr/sbin/$name"; done
  pack base
}

# shellcheck disable=SC2016 # the entry points are expanded in the container
images() {
  local version
  base_layer
  image busybox.tar busybox:1 null
  image etcd.tar etcd:3.5.16-0 '["etcd"]' "$TOOLS"/bin/etcd{,ctl,utl}
  # Must exit on TERM, and at once on -v, which kubeadm's health check runs. Each kubeadm minor wants its own tag.
  image pause.tar "pause:3.10 pause:3.10.1" \
    '["sh", "-c", "[ $# = 0 ] || exit 0; trap exit TERM INT; sleep inf & wait", "pause"]'
  # CoreDNS 1.8.4 under the tags that kubeadm wants. It does not know the "disable" lines of today's Corefile.
  image coredns.tar "coredns:v1.11.3 coredns:v1.12.0 coredns:v1.12.1" \
    '["sh", "-c", "grep -v disable $2 >/dev/shm/Corefile; exec coredns $1 /dev/shm/Corefile", "-"]' "$TOOLS/bin/coredns"
  for version in "$OLD" "$NEW"; do component_images "$version" "$TOOLS/$version" "$version"; done
  rm -r base base.tar
}

cached images images "$SCRIPTS"/image{,s}.sh "$LAB_DIR/rootfs/.stamp"
