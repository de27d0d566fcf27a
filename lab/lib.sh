# shellcheck shell=bash disable=SC2034
# The shape of the running lab, and ways into it. Source it.
# shellcheck source=lab/cache.sh
. "$(dirname "${BASH_SOURCE[0]}")/cache.sh"

HUB=refit-lab        # the network namespace that holds the bridge between the nodes
NET=10.99.0          # exists only in the lab's namespaces
OUTSIDE=$HUB-outside # the network namespace on the far side of the jump host
RUN=$LAB_DIR/run
export KUBECONFIG=$RUN/admin.conf KUBECACHEDIR=$RUN/kubectl-cache

# $RUN/nodes has a line for each Kubernetes node: NAME ADDRESS.
nodes() { cut -d' ' -f1 "$RUN/nodes"; }
control_planes() { nodes | sed -n '/^cp/p'; }

address_of() {
  case $1 in
    jump) echo "$NET.9" ;;
    lb) echo "$NET.10" ;;
    cp*) echo "$NET.$((10 + ${1#cp}))" ;;
    e*) echo "$NET.$((30 + ${1#e}))" ;;
    w*) echo "$NET.$((20 + ${1#w}))" ;;
  esac
}

pod_subnet_of() { echo "10.244.$(address_of "$1" | cut -d. -f4).0/24"; }

hub() { nsenter --net="/run/netns/$HUB" "$@"; }
k() { hub "$LAB_DIR/tools/$OLD/kubectl" "$@"; }

# on NODE COMMAND...
on() { hub ssh -F "$RUN/ssh_config" "$(address_of "$1")" "${@:2}"; }

# kubernetes_images NODE VERSION [ARTIFACTS]: prints the files of the images that the node needs.
kubernetes_images() {
  local images=${3:-$LAB_DIR/artifacts}/$2/images
  echo "$images/kube-proxy.tar"
  [[ $1 != cp* ]] || printf '%s\n' "$images"/kube-{apiserver,controller-manager,scheduler}.tar
}

# install_dnf NODE: run rpms.sh first. Debian's rpm would keep its database in the user's home.
install_dnf() {
  on "$1" tar --extract --directory=/ --skip-old-files --keep-directory-symlink <"$LAB_DIR/rpms/dnf.tar"
  on "$1" "mkdir -p /etc/rpm /etc/yum.repos.d && echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros"
}

# retry SECONDS COMMAND...
retry() {
  local deadline=$((SECONDS + $1)) output
  until output=$("${@:2}" 2>&1); do
    ((SECONDS < deadline)) || die "\`${*:2}\` kept failing for $1 s: $output"
    sleep 0.2
  done
}

# logged FILE COMMAND...: silent unless COMMAND fails.
logged() {
  "${@:2}" >>"$1" 2>&1 || die "\`${*:2}\` failed:"$'\n'"$(tail -n 30 "$1")"
}
