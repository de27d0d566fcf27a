#!/bin/bash
# jump-host.sh PASSWORD: adds the machine `jump` to a running lab, as the only way in from the namespace $OUTSIDE.
# Writes $RUN/outside/hosts.ini, which logs in as `ops`, whose sudo needs PASSWORD. That user's key is no good for root.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=lab/machine.sh
. "$SCRIPTS/machine.sh"

(($# == 1)) || die "usage: jump-host.sh PASSWORD"
PASSWORD=$1
ACCESS=$RUN/outside
FRONT_DOOR=10.98.0.1

# The outside gets no route to the nodes.
connect_outside() {
  ip netns add "$OUTSIDE"
  nsenter --net="/proc/$(<"$RUN/jump/pid")/ns/net" ip link add eth1 type veth peer name eth0 netns "$OUTSIDE"
  on jump "echo 0 >/proc/sys/net/ipv4/ip_forward && ip address add $FRONT_DOOR/24 dev eth1 && ip link set eth1 up"
  ip -netns "$OUTSIDE" -batch - <<END
link set lo up
address add ${FRONT_DOOR%.*}.2/24 dev eth0
link set eth0 up
END
}

add_user() {
  on "$1" 'useradd --create-home --shell /bin/bash ops &&
    runuser ops -c "umask 077 && mkdir ~/.ssh && cat >~/.ssh/authorized_keys"' <"$ACCESS/id.pub"
}

grant_sudo() { on "$1" 'usermod --append --groups sudo ops && chpasswd' <<<"ops:$PASSWORD"; }

write_access() {
  cat >"$ACCESS/ssh_config" <<END
User ops
IdentityFile $ACCESS/id
IdentitiesOnly yes
UserKnownHostsFile $RUN/known_hosts
StrictHostKeyChecking yes

Host jump
HostName $FRONT_DOOR
HostKeyAlias $(address_of jump)
END
  cat >"$ACCESS/hosts.ini" <<END
$(sed '/^\[all:vars\]/,$d' "$RUN/hosts.ini")

[all:vars]
ansible_user=ops
ansible_become=true
ansible_become_password='$PASSWORD'
ansible_ssh_common_args='-F $ACCESS/ssh_config -o ProxyJump=jump'
END
}

umask 022 # sshd refuses keys in folders that others may write to
mkdir "$ACCESS"
ssh-keygen -q -t ed25519 -N '' -f "$ACCESS/id"
boot jump
on jump systemctl --quiet disable --now kubelet containerd
connect_outside
add_user jump
for node in $(nodes); do
  add_user "$node"
  grant_sudo "$node"
done
write_access
