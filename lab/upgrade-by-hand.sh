#!/bin/bash
# The documented kubeadm upgrade from OLD to NEW, node by node: the baseline of `cargo xtask bench upgrade`.
# Prints the milliseconds that were spent inside kubeadm.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"

ON_NODE=/var/artifacts
kubeadm_millis=0

# step NODE TITLE COMMAND...
step() {
  echo "$(date +%T) $1: $2" >&2
  logged "$RUN/upgrade-by-hand.log" "${@:3}"
}

back_up_etcd() {
  local pki=/etc/kubernetes/pki/etcd
  on cp1 "etcdctl --cacert $pki/ca.crt --cert $pki/server.crt --key $pki/server.key snapshot save /var/backups/etcd.db &&
    etcdutl snapshot status /var/backups/etcd.db"
}

# Hard links on the node's disk. Unlike refit, this baseline spends no time on sending or verifying artifacts.
link_artifacts() {
  local images
  mapfile -t images < <(kubernetes_images "$1" "$NEW")
  mkdir "$RUN/$1$ON_NODE"
  ln -t "$RUN/$1$ON_NODE" "${images[@]}" "$LAB_DIR/artifacts/$NEW"/bin/linux/*/kube{adm,let,ctl}
}

import_images() { on "$1" "ls $ON_NODE/*.tar | xargs -n 1 ctr --namespace k8s.io images import"; }

# install_program NODE NAME
install_program() { on "$1" install "$ON_NODE/$2" /usr/bin/; }

upgrade_with_kubeadm() {
  local started action="upgrade node"
  [[ $1 != cp1 ]] || action="upgrade apply $NEW --yes"
  step "$1" "installing kubeadm" install_program "$1" kubeadm
  started=$(date +%s%3N)
  step "$1" "kubeadm $action" on "$1" "kubeadm $action"
  kubeadm_millis=$((kubeadm_millis + $(date +%s%3N) - started))
}

swap_kubelet() { install_program "$1" kubelet && install_program "$1" kubectl && on "$1" systemctl restart kubelet; }

is_upgraded() {
  local fields='{.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}'
  [[ $(k get node "$1" --output=jsonpath="$fields") == "$NEW True" ]]
}

# A new kubelet recreates the static pods seconds after its Node says Ready, so this wants ten good answers in a row.
api_server_is_steady() {
  for _ in {1..10}; do
    k --server "https://$(address_of "$1"):6443" --request-timeout=3s get --raw /readyz || return
    sleep 1
  done
}

for node in $(nodes); do link_artifacts "$node"; done
step cp1 "backing up etcd" back_up_etcd
# kube-proxy is upgraded on all nodes at once, by the last control-plane node.
for node in $(nodes); do step "$node" "importing images" import_images "$node"; done
for node in $(nodes); do
  upgrade_with_kubeadm "$node"
  step "$node" draining k drain "$node" --ignore-daemonsets --timeout=300s
  step "$node" "swapping the kubelet" swap_kubelet "$node"
  retry 180 is_upgraded "$node"
  [[ $node != cp* ]] || retry 180 api_server_is_steady "$node"
  retry 60 k uncordon "$node"
done
echo "$kubeadm_millis"
