#!/bin/bash
# Turns the lab's kubeadm nodes into stand-ins for k3s or RKE2 nodes.
#   rancher.sh k3s|rke2 release                 lays out $RUN/releases as upstream's downloads are
#   rancher.sh k3s|rke2 convert NODE ROLE PATH  ROLE is server, etcd or agent. PATH is where the program goes, or `rpm`
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"

PROGRAM=${1:-}
case $PROGRAM in
  k3s) BUILD=k3s1 DATA=/var/srv/edge ;; # moved, as with --data-dir
  rke2) BUILD=rke2r1 DATA=/var/lib/rancher/rke2 ;;
  *) die "usage: rancher.sh k3s|rke2 release | convert NODE ROLE PATH" ;;
esac
ARCH=$(chroot "$LAB_DIR/rootfs/tree" dpkg --print-architecture)

asset() {
  case $PROGRAM-$ARCH in
    k3s-amd64) echo k3s ;;
    k3s-*) echo "k3s-$ARCH" ;;
    rke2-*) echo "rke2.linux-$ARCH" ;;
  esac
}

# release VERSION
release() (
  mkdir -p "$RUN/releases/$1+$BUILD"
  cd "$RUN/releases/$1+$BUILD"
  "$SCRIPTS/standins/rancher-release" "$PROGRAM" "$1+$BUILD" >"$(asset)"
  chmod 755 "$(asset)"
  if [[ $PROGRAM == rke2 ]]; then
    echo "$1+$BUILD" >release
    # The nodes have the old images already.
    if [[ $1 == "$OLD" ]]; then
      tar --create --gzip --file="rke2-images.linux-$ARCH.tar.gz" release
    else
      tar --create --file="rke2-images.linux-$ARCH.tar" release \
        --directory="$LAB_DIR/images/$1" kube-{apiserver,controller-manager,scheduler}.tar
    fi
    rm release
  fi
  sha256sum "$PROGRAM"* >"sha256sum-$ARCH.txt"
)

# Through the node's disk, which is much quicker than through SSH.
provide_parts() {
  local version parts=$RUN/$NODE/var/lib/standin data=$RUN/$NODE$DATA
  mkdir -p "$parts"/{"$OLD","$NEW"} "$data/agent/images"
  for version in "$OLD" "$NEW"; do ln -t "$parts/$version" "$LAB_DIR/tools/$version"/* "$LAB_DIR/tools/bin/etcd"; done
  [[ $PROGRAM == k3s ]] || cp "$RUN/releases/$OLD+$BUILD"/rke2-images* "$data/agent/images/"
}

install_rpms() {
  local minor=${OLD%.*}
  "$SCRIPTS/rpms.sh"
  mkdir "$RUN/$NODE/var/rke2"
  cp --recursive --link "$LAB_DIR/rpms/rke2" "$RUN/$NODE/var/rke2/stable"
  install_dnf "$NODE"
  logged "$RUN/$NODE/dnf.log" on "$NODE" "set -e
    url=file:///var/rke2/stable/${minor#v}/centos/9
    printf '%s\n' [rancher-rke2] name=RKE2 baseurl=\$url enabled=1 gpgcheck=1 gpgkey=\$url/repodata/repomd.xml.key \
      >/etc/yum.repos.d/rancher-rke2.repo
    dnf install --assumeyes rke2-$COMMAND
    dnf clean all"
}

configure() {
  local endpoint
  endpoint=$(k config view --output='jsonpath={.clusters[0].cluster.server}')
  on "$NODE" bash -e <<END
mkdir -p /etc/rancher/$PROGRAM
printf '%s\n' 'data-dir: $DATA' 'node-ip: $(address_of "$NODE")' >/etc/rancher/$PROGRAM/config.yaml
[[ $ROLE != etcd ]] || echo 'disable-apiserver: true' >>/etc/rancher/$PROGRAM/config.yaml
sed 's|server: .*|server: $endpoint|' /etc/kubernetes/kubelet.conf >$DATA/agent/kubelet.kubeconfig
[[ $ROLE != agent ]] || exit 0
cp -r /etc/kubernetes/manifests /var/lib/standin/
mkdir -p $DATA/server/{cred,db,tls/etcd}
cd $DATA/server
if [[ $PROGRAM == rke2 ]]; then mkdir -p db/etcd/member; fi
[[ $NODE == cp1 ]] || echo 'server: https://$(address_of cp1):9345' >>/etc/rancher/$PROGRAM/config.yaml
cp /etc/kubernetes/pki/ca.crt tls/server-ca.crt
echo "K10::server:\$RANDOM\$RANDOM" >token
ln -s token agent-token
sed 's|server: .*|server: https://$(address_of "$NODE"):6443|' /etc/kubernetes/admin.conf >cred/admin.kubeconfig
cp /etc/kubernetes/pki/etcd/ca.crt tls/etcd/server-ca.crt
for ending in crt key; do cp /etc/kubernetes/pki/etcd/healthcheck-client.\$ending tls/etcd/client.\$ending; done
END
}

# With the settings of upstream's units that bear on a restart. k3s gets a name of its own, as with INSTALL_K3S_NAME.
start_service() {
  local unit=rke2-$COMMAND
  [[ $PROGRAM == rke2 ]] || unit=k3s-edge
  on "$NODE" "cat >/etc/systemd/system/$unit.service" <<END
[Unit]
After=containerd.service
[Service]
Type=notify
NotifyAccess=all
KillMode=process
TimeoutStartSec=0
Restart=always
RestartSec=5s
ExecStart=$1 \\
    $COMMAND \\
    '--token' \\
    'not-for-any-log'
[Install]
WantedBy=multi-user.target
END
  if [[ $PROGRAM-$COMMAND == k3s-server ]]; then
    on "$NODE" 'rm /etc/kubernetes/manifests/*'
    retry 120 on "$NODE" '! pgrep "^(etcd|kube-(api|con|sch))"'
  fi
  on "$NODE" "systemctl --quiet disable --now kubelet && rm -f /etc/kubernetes/manifests/* &&
    systemctl --quiet enable --now $unit"
}

describe_node() {
  local args="\"$COMMAND\",\"--data-dir\",\"$DATA\",\"--token\",\"********\"" role=node-role.kubernetes.io
  # The lab has one etcd, whatever the release.
  [[ $PROGRAM-$COMMAND != rke2-server ]] || args+=',"--etcd-image","lab.invalid/etcd:3.5.16-0"'
  retry 120 k annotate --overwrite node "$NODE" "$PROGRAM.io/node-args=[$args]" "$PROGRAM.io/node-env={}"
  case $PROGRAM-$ROLE in
    k3s-server) retry 120 k label --overwrite node "$NODE" "$role/control-plane=true" ;;
    rke2-server) retry 120 k label --overwrite node "$NODE" "$role/control-plane=true" "$role/etcd=true" ;;
    rke2-etcd) retry 120 k label --overwrite node "$NODE" "$role/control-plane-" "$role/etcd=true" ;;
  esac
  retry 120 k --namespace kube-system delete --ignore-not-found configmap kubeadm-config
}

serves() {
  k --server="https://$(address_of "$NODE"):6443" get --raw=/version | grep -F "+$BUILD" &&
    k --server="https://$(address_of "$NODE"):6443" get --raw=/readyz
}

convert() {
  NODE=$1 ROLE=$2 COMMAND=${2/etcd/server}
  provide_parts
  configure
  if [[ $3 == rpm ]]; then
    install_rpms
    start_service /usr/bin/rke2
  else
    on "$NODE" install -D /dev/stdin "$3" <"$RUN/releases/$OLD+$BUILD/$(asset)"
    start_service "$3"
  fi
  describe_node
  [[ $ROLE != server ]] || retry 180 serves
  retry 180 k wait "node/$NODE" "--for=jsonpath={.status.nodeInfo.kubeletVersion}=$OLD+$BUILD" --timeout=10s
  retry 180 k wait "node/$NODE" --for=condition=Ready --timeout=10s
}

case ${2:-}-$# in
  release-2) release "$OLD" && release "$NEW" ;;
  convert-5) convert "${@:3}" ;;
  *) die "usage: rancher.sh k3s|rke2 release | convert NODE ROLE PATH" ;;
esac
