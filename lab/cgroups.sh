# shellcheck shell=bash
# A node's cgroups, on a v2 host and on a v1 or hybrid one. Source it after lib.sh.

CGROUP_ROOT=/sys/fs/cgroup

host_is_v2() { [[ -f $CGROUP_ROOT/cgroup.controllers ]]; }

# Prints HIERARCHY:PATH for each mounted hierarchy of a v1 or hybrid host.
v1_memberships() {
  local line
  sed -E 's/^[0-9]+:(name=)?//; s/^:/unified:/' /proc/self/cgroup | while read -r line; do
    [[ ! -d $CGROUP_ROOT/${line%%:*} ]] || echo "$line"
  done
}

check_cgroup_controllers() {
  local controller control=$CGROUP_ROOT/cgroup.subtree_control
  host_is_v2 || return 0
  for controller in cpu cpuset memory pids; do
    grep -qw "$controller" "$control" ||
      die "nodes need the $controller controller. To enable it: echo +$controller >$control"
  done
}

# cgroups_for NODE: prints the folders that become the node's cgroup roots.
cgroups_for() {
  if host_is_v2; then
    # A v2 cgroup that holds processes, as the caller's does, cannot pass controllers on. Only the root can.
    echo "$CGROUP_ROOT/$HUB-$1"
  else
    # Below the caller's cgroups, so that their limits keep applying.
    v1_memberships | sed -E "s|^([^:]*):(.*)|$CGROUP_ROOT/\1\2/$HUB-$1|"
  fi
}

# Moves this shell into the cgroups that are listed on stdin.
join_cgroups() {
  local cgroup file
  while read -r cgroup; do
    mkdir -p "$cgroup"
    if ! host_is_v2 && [[ -f $cgroup/cpuset.mems ]]; then # a new v1 cpuset is empty, and admits nobody
      for file in cpuset.{cpus,mems}; do cat "$cgroup/../$file" >"$cgroup/$file"; done
    fi
    echo 0 >"$cgroup/cgroup.procs"
  done
}

# mount_cgroups TARGET: mounts the hierarchies as the host has them.
mount_cgroups() {
  local hierarchy
  if host_is_v2; then
    mount -t cgroup2 cgroup2 "$1"
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs "$1"
  for hierarchy in $(v1_memberships | cut -d: -f1); do
    mkdir "$1/$hierarchy"
    case $hierarchy in
      unified) mount -t cgroup2 cgroup2 "$1/$hierarchy" ;;
      systemd) mount -t cgroup -o none,name=systemd cgroup "$1/$hierarchy" ;;
      *) mount -t cgroup -o "$hierarchy" cgroup "$1/$hierarchy" ;;
    esac
  done
  mount -o remount,ro,bind "$1"
}

# remove_cgroups LIST-FILE: fails while a process is left in one.
remove_cgroups() {
  local cgroup
  while read -r cgroup; do
    [[ ! -d $cgroup ]] || find "$cgroup" -depth -type d -delete || return
  done <"$1"
}
