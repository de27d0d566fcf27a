# shellcheck shell=bash
# etcd on three hosts of its own, each set up in another way: e1 by variables, e2 by flags, e3 by a file. Source it
# after lib.sh.

ETCD_HOSTS=(e1 e2 e3)
ETCD_PKI=/etc/etcd/pki

etcd_urls() {
  local host
  for host in "${ETCD_HOSTS[@]}"; do echo "${2:+$host=}https://$(address_of "$host"):$1"; done | paste -sd,
}

# One certificate for servers, peers and clients.
make_etcd_pki() (
  local request=(openssl req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -x509 -days 30) host names=''
  for host in "${ETCD_HOSTS[@]}"; do names+=IP:$(address_of "$host"),; done
  mkdir "$RUN/etcd-pki"
  cd "$RUN/etcd-pki" || exit
  logged ../openssl.log "${request[@]}" -subj /CN=etcd-ca -keyout ca.key -out ca.crt
  logged ../openssl.log "${request[@]}" -subj /CN=etcd -keyout etcd.key -out etcd.crt -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=${names}IP:127.0.0.1" \
    -addext extendedKeyUsage=serverAuth,clientAuth
)

send_etcd_pki() { tar -C "$RUN/etcd-pki" -c ca.crt etcd.{crt,key} | on "$1" "mkdir -p $ETCD_PKI && tar -C $ETCD_PKI -x"; }

# Lines of NAME=VALUE, by the flags' names.
etcd_settings() {
  local url side
  url=https://$(address_of "$1")
  printf '%s\n' "name=$1" data-dir=/var/lib/etcd "initial-cluster=$(etcd_urls 2380 named)" \
    {listen,advertise}-client-urls="$url:2379" {listen,initial-advertise}-peer-urls="$url:2380"
  for side in '' peer-; do
    printf '%s\n' "$side"{cert-file=$ETCD_PKI/etcd.crt,key-file=$ETCD_PKI/etcd.key,trusted-ca-file=$ETCD_PKI/ca.crt} \
      "${side}client-cert-auth=true"
  done
}

etcd_config_file() {
  etcd_settings "$1" | sed 's/=/: /' | awk '
    /^cert-file/ { print "client-transport-security:"; indent = "  " }
    /^peer-cert-file/ { print "peer-transport-security:" }
    { sub(/^peer-/, ""); print indent $0 }'
}

# start_etcd HOST: with the programs in $ETCD_PROGRAMS. It returns once there is a quorum.
start_etcd() {
  local arguments=''
  send_etcd_pki "$1"
  tar -C "$ETCD_PROGRAMS" -c etcd etcdctl | on "$1" tar -C /usr/local/bin -x
  case $1 in
    e1) etcd_settings e1 | awk -F= '{ name = toupper($1); gsub(/-/, "_", name); sub(/^[^=]*/, "ETCD_" name); print }' |
      on e1 'cat >/etc/etcd/etcd.env' ;;
    e2) arguments=$(etcd_settings e2 | sed 's/^/--/' | paste -sd' ') ;;
    e3) etcd_config_file e3 | on e3 'cat >/etc/etcd/etcd.yaml' && arguments='--config-file /etc/etcd/etcd.yaml' ;;
  esac
  on "$1" "cat >/etc/systemd/system/etcd.service && systemctl --quiet disable --now kubelet containerd &&
    useradd --system etcd && install -d -m 700 -o etcd -g etcd /var/lib/etcd && chown -R etcd /etc/etcd &&
    systemctl --quiet enable --now etcd" <<END
[Service]
Type=notify
User=etcd
EnvironmentFile=-/etc/etcd/etcd.env
ExecStart=/usr/local/bin/etcd $arguments
Restart=always
RestartSec=2
[Install]
WantedBy=multi-user.target
END
}

# etcd_programs VERSION: prints their folder.
etcd_programs() {
  if [[ $1 == 3.5.16 ]]; then echo "$LAB_DIR/tools/bin"; else "$SCRIPTS/programs.sh" "etcd=$1" etcd etcdctl; fi
}

# Lays out $RUN/etcd-releases for --artifacts: 3.3 as upstream's downloads are, and the others as plain files.
release_etcd() {
  local arch version folder name
  arch=$(chroot "$LAB_DIR/rootfs/tree" dpkg --print-architecture)
  for version in 3.4.16 3.5.16; do
    folder=$RUN/etcd-releases/v$version/bin/linux/$arch
    install -D -t "$folder" "$(etcd_programs "$version")"/etcd{,ctl}
    for name in etcd etcdctl; do sha256sum <"$folder/$name" | cut -d' ' -f1 >"$folder/$name.sha256"; done
  done
  folder=$RUN/etcd-releases/v3.3.11 name=etcd-v3.3.11-linux-$arch
  mkdir "$folder"
  tar -C "$(etcd_programs 3.3.11)" -c --transform "s|^|$name/|" etcd etcdctl | gzip -1 >"$folder/$name.tar.gz"
  (cd "$folder" && sha256sum "$name.tar.gz" >SHA256SUMS)
}
