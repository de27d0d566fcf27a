#!/bin/bash
# system.sh ROOT: makes a small system in that folder, with tools that work on it and on nothing else.
set -eu
ROOT=$1
mkdir -p "$ROOT"/{etc/{ssh,systemd/system},usr/lib/systemd/system,run/systemd/system,home/core,proc,boot,tools}
cd "$ROOT"
chmod 755 .. . etc home/core

# Only root can give files away.
id=$(id -u) group=$(id -g)
((id != 0)) || id=1234 group=1235
echo "core:x:$id:$group::$ROOT/home/core:/bin/sh" >etc/passwd
echo "staff:x:$group:" >etc/group
echo 'core:!original:20000::::::' >etc/shadow
chown "$id:$group" home/core
echo 'AuthorizedKeysFile .ssh/authorized_keys .ssh/authorized_keys.d/ignition' >etc/ssh/sshd_config
printf '[Service]\nExecStart=/bin/true\nExecReload=/bin/true\n[Install]\nWantedBy=multi-user.target\n' \
  | tee usr/lib/systemd/system/{vendor,idle}.service >/dev/null
printf '[Service]\nType=oneshot\nExecStart=/bin/true\n' >usr/lib/systemd/system/once.service

tool() { printf '#!/bin/bash\nROOT=%q\n%s\n' "$ROOT" "$(cat)" >"tools/$1" && chmod +x "tools/$1"; }

# The real one for all that needs no running systemd. Every unit runs, but for those whose names start with `idle`.
tool systemctl <<'END'
unit=${*: -1}
file=$(ls "$ROOT"/{etc,usr/lib}/systemd/system/"$unit" 2>/dev/null | head -n 1)
case $1 in
  daemon-reload) ;;
  cat) cat "$file" ;;
  show)
    [[ -f $file ]] || { echo LoadState=not-found && exit; }
    grep ^Type= "$file"
    echo MainPID=0
    ! grep -q ^ExecReload= "$file" || echo CanReload=yes
    if [[ $unit == idle* ]]; then echo ActiveState=inactive; else echo ActiveState=active; fi
    ;;
  *) exec systemctl --root="$ROOT" "$@" ;;
esac
END
tool getent <<'END'
grep "^$3:" "$ROOT/etc/$2" || exit 2
END
tool sshd <<'END'
sed 's/^[A-Za-z]*/\L&/' "$ROOT/etc/ssh/sshd_config"
END
tool chpasswd <<'END'
IFS=: read -r user hash
[[ $* == --encrypted && $hash != *refused* ]] || { echo "chpasswd: bad line $user:$hash" >&2 && exit 1; }
echo "$user:$hash:20000::::::" >"$ROOT/etc/shadow"
END
