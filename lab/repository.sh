#!/bin/bash
# Serves the lab's packages from the jump host, as the unit `repository`, and has every node install and hold them.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"

[[ -d $RUN/jump ]] || die "the lab has no jump host"
ADDRESS=$(address_of jump)
URL=http://$ADDRESS/core:/stable:/${OLD%.*}/deb/

serve() {
  mkdir -p "$RUN/jump/var/www/core:"
  cp --recursive --link "$LAB_DIR/packages" "$RUN/jump/var/www/core:/stable:"
  on jump systemd-run --quiet --unit=repository busybox httpd -f -p "$ADDRESS:80" -h /var/www
  retry 30 on jump curl --fail --silent --show-error "${URL}Release"
}

# Debian's own mirror cannot be reached from here. apt's cache is emptied, so that the old packages are not at hand.
install_packages() {
  logged "$RUN/$1/apt.log" on "$1" "set -e
    : >/etc/apt/sources.list
    echo 'deb [trusted=yes] $URL /' >/etc/apt/sources.list.d/kubernetes.list
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes kubeadm kubelet kubectl
    apt-mark hold kubeadm kubelet kubectl
    apt-get clean
    systemctl daemon-reload"
}

"$SCRIPTS/packages.sh"
serve
for node in $(nodes); do install_packages "$node"; done
