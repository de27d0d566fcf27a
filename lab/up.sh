#!/bin/bash
# up.sh CONTROL-PLANES WORKERS [ETCD]: boots the nodes and makes them a kubeadm cluster. Run build.sh first.
# With a version of etcd, that runs on three more hosts, and there need be no nodes.
# REFIT_LAB_FIRST names another version of Kubernetes to start at.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=lab/machine.sh
. "$SCRIPTS/machine.sh"
# shellcheck source=lab/kubeadm.sh
. "$SCRIPTS/kubeadm.sh"
# shellcheck source=lab/external-etcd.sh
. "$SCRIPTS/external-etcd.sh"

[[ $* =~ ^([1-9]\ [0-9]|[0-9]\ [0-9]\ [0-9.]+)$ ]] || die "usage: up.sh CONTROL-PLANES WORKERS [ETCD] (1 to 9, and 0 to 9)"
EXTERNAL_ETCD=${3:-}
[[ ! -e $RUN && ! -e /run/netns/$HUB ]] || die "a lab is up already"
check_cgroup_controllers
FIRST=${REFIT_LAB_FIRST:-$OLD} FIRST_ARTIFACTS=$LAB_DIR/artifacts
[[ $FIRST == "$OLD" ]] || FIRST_ARTIFACTS=$("$SCRIPTS/release.sh" "$FIRST")

# in_parallel FUNCTION NODE...
in_parallel() {
  local node pid pids=() status=0
  for node in "${@:2}"; do
    "$1" "$node" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || status=$?; done
  return "$status"
}

# It has no link to the host, no default route and no NAT.
create_hub() {
  local node
  ip netns add "$HUB"
  hub ip link set lo up
  hub ip link add br0 address 02:00:00:00:00:01 type bridge
  hub ip address add "$NET.1/24" dev br0
  hub ip link set br0 up
  for node in $(nodes); do hub ip route add "$(pod_subnet_of "$node")" via "$(address_of "$node")"; done
  # "Port unreachable" every time and not once a second, so that the nodes' DNS look-ups fail at once.
  hub sh -c 'echo 0 >/proc/sys/net/ipv4/icmp_ratemask; echo 0 >/proc/sys/net/ipv4/ip_forward'
}

write_access() {
  ssh-keygen -q -t ed25519 -N '' -f "$RUN/id"
  cat >"$RUN/ssh_config" <<END
User root
IdentityFile $RUN/id
IdentitiesOnly yes
UserKnownHostsFile $RUN/known_hosts
StrictHostKeyChecking yes
BatchMode yes
ConnectTimeout 30
LogLevel ERROR
END
  cat >"$RUN/hosts.ini" <<END
[kube_control_plane]
$(sed -n '/^cp/s/ / ansible_host=/p' "$RUN/nodes")

[kube_node]
$(sed -n '/^w/s/ / ansible_host=/p' "$RUN/nodes")

[etcd]
$(for host in ${EXTERNAL_ETCD:+"${ETCD_HOSTS[@]}"}; do echo "$host ansible_host=$(address_of "$host")"; done)

[all:vars]
ansible_user=root
ansible_ssh_private_key_file=$RUN/id
ansible_ssh_common_args='-o UserKnownHostsFile=$RUN/known_hosts -o Ciphers=aes128-gcm@openssh.com'
END
}

# Through hard links on the node's disk, which is much quicker than through SSH.
load_images() {
  local images
  mapfile -t images < <(kubernetes_images "$1" "$FIRST" "$FIRST_ARTIFACTS")
  images+=("$LAB_DIR"/images/{pause,busybox,coredns}.tar)
  [[ $1 != cp* ]] || images+=("$LAB_DIR/images/etcd.tar")
  mkdir "$RUN/$1/var/images"
  ln -t "$RUN/$1/var/images" "${images[@]}"
  on "$1" 'ls /var/images/* | xargs -n 1 ctr --namespace k8s.io images import && rm -r /var/images' >/dev/null
}

replace_programs() {
  tar --directory="$(echo "$FIRST_ARTIFACTS/$FIRST"/bin/linux/*)" --create kube{adm,let,ctl} | on "$1" tar --directory=/usr/bin --extract
}

start_load_balancer() {
  on lb 'cat >/etc/haproxy/haproxy.cfg &&
    systemctl --quiet disable --now kubelet containerd && systemctl --quiet enable --now haproxy' <<END
defaults
  mode tcp
  option redispatch
  timeout connect 1s
  timeout client 1h
  timeout server 1h
listen api
  bind :6443
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fall 1 rise 1
$(sed -n '/^cp/s/.*/  server &:6443/p' "$RUN/nodes")
END
}

trap wait EXIT # background jobs outlive Ctrl-C, and down.sh must not race with them
umask 022 # sshd refuses keys in folders that others may write to
mkdir -m 700 "$RUN" "$RUN"/{state,backups}
for node in $(seq -f cp%g "$1") $(seq -f w%g "$2"); do echo "$node $(address_of "$node")"; done >"$RUN/nodes"
mapfile -t all < <(nodes)
echo "lab: booting ${all[*]}" >&2
create_hub
write_access
if [[ -n $EXTERNAL_ETCD ]]; then
  ETCD_PROGRAMS=$(etcd_programs "$EXTERNAL_ETCD")
  make_etcd_pki
  in_parallel boot "${ETCD_HOSTS[@]}"
  in_parallel start_etcd "${ETCD_HOSTS[@]}"
  if (($1 == 0)); then
    release_etcd
    exit
  fi
fi
if (($1 == 1)); then
  endpoint=$(address_of cp1):6443
  in_parallel boot "${all[@]}"
else
  endpoint=$(address_of lb):6443
  in_parallel boot lb "${all[@]}"
  start_load_balancer
fi
in_parallel load_images "${all[@]}"
[[ $FIRST == "$OLD" ]] || in_parallel replace_programs "${all[@]}"

echo "lab: installing Kubernetes $FIRST" >&2
kubeadm_init "$endpoint"
join() { kubeadm_join "$1" "$endpoint"; }
for node in "${all[@]:1:$1-1}"; do join "$node"; done # etcd takes one new member at a time
in_parallel join "${all[@]:$1}"
(($2 > 0)) || k taint nodes --all node-role.kubernetes.io/control-plane- >/dev/null
retry 180 k wait --for=condition=Ready --timeout=30s "${all[@]/#/node/}"
for workload in daemonset/kube-proxy deployment/coredns; do
  retry 180 k --namespace kube-system rollout status --timeout=30s "$workload"
done
for node in $(control_planes); do
  pods=(pod/kube-{apiserver,controller-manager,scheduler}-"$node")
  [[ -n $EXTERNAL_ETCD ]] || pods+=("pod/etcd-$node")
  retry 180 k --namespace kube-system wait --for=condition=Ready --timeout=30s "${pods[@]}"
done
