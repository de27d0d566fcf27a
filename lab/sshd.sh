#!/bin/bash
# Installs the sshd that the SSH tests start on loopback, without letting its service run.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"

[[ ! -x /usr/sbin/sshd ]] || exit 0
if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
  die "the SSH tests need /usr/sbin/sshd: install openssh-server, whose service may stay off"
fi
echo "lab: installing openssh-server, with its service off" >&2
mkdir -p /etc/ssh
touch /etc/ssh/sshd_not_to_be_run
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends openssh-server procps >/dev/null
