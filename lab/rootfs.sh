#!/bin/bash
# Builds $LAB_DIR/rootfs/tree, the read-only Debian system that every node boots from.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"

put() { install -D -m 644 /dev/stdin "tree$1"; }

bootstrap() {
  local mirror packages=(systemd systemd-sysv dbus openssh-server sudo attr curl procps kmod iproute2 iptables
    containerd runc containernetworking-plugins busybox-static haproxy)
  mirror=$(debian_mirror)
  mmdebstrap --quiet --variant=apt --aptopt='Acquire::Retries "3"' --include="${packages[*]}" bookworm tree "$mirror"
  install -t tree/usr/bin "$LAB_DIR"/tools/bin/{containerd,containerd-shim-runc-v2,ctr,etcdctl,etcdutl} \
    "$LAB_DIR/tools/$OLD"/{kubelet,kubeadm,kubectl}
  rm tree/etc/ssh/ssh_host_* # each node gets its own
}

configure_containerd() {
  put /etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "lab.invalid/pause:3.10"
  restrict_oom_score_adj = true # the host may withhold CAP_SYS_RESOURCE
  cni.bin_dir = "/usr/lib/cni"
  containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
  containerd.runtimes.runc.options.SystemdCgroup = true
END
}

configure_kubelet() {
  put /lib/systemd/system/kubelet.service <<'END'
[Unit]
Description=kubelet
After=containerd.service
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=2
StartLimitInterval=0
[Install]
WantedBy=multi-user.target
END
  put /lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \
  $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
END
}

choose_units() {
  local systemctl=(chroot tree systemctl --quiet)
  "${systemctl[@]}" enable kubelet containerd ssh
  "${systemctl[@]}" disable haproxy
  # These would act on the kernel that is shared with the host, or have nothing to do here.
  "${systemctl[@]}" mask systemd-{sysctl,binfmt,modules-load,pstore,remount-fs}.service \
    systemd-journald-audit.socket proc-sys-fs-binfmt_misc.automount sys-kernel-{debug,tracing,config}.mount \
    sys-fs-fuse-connections.mount dev-hugepages.mount getty.target \
    {apt-daily,apt-daily-upgrade,fstrim,e2scrub_all}.timer e2scrub_reap.service
}

rootfs() {
  bootstrap
  configure_containerd
  configure_kubelet
  choose_units
}

cached rootfs rootfs "$SCRIPTS/rootfs.sh" "$LAB_DIR/tools/.stamp"
