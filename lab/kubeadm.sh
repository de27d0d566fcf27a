# shellcheck shell=bash
# How kubeadm forms the lab's cluster. Source it after lib.sh.

TOKEN=labtok.$(openssl rand -hex 8)
CERTIFICATE_KEY=$(openssl rand -hex 32)

# run_kubeadm NODE ARGUMENT...: with its configuration on stdin.
run_kubeadm() {
  logged "$RUN/$1/kubeadm.log" on "$1" "cat >kubeadm.yaml && kubeadm ${*:2} --config kubeadm.yaml"
}

# With no default route, nothing can guess a node's address.
registration() { echo "{kubeletExtraArgs: [{name: node-ip, value: $(address_of "$1")}]}"; }
api_endpoint() { echo "{advertiseAddress: $(address_of "$1")}"; }

# kubeadm_init CONTROL-PLANE-ENDPOINT. Of an external etcd the API server is told two members, and not the third.
kubeadm_init() {
  local etcd='{local: {imageTag: 3.5.16-0}}'
  if [[ -n $EXTERNAL_ETCD ]]; then
    send_etcd_pki cp1
    etcd="{external: {endpoints: ['https://$(address_of e1):2379', 'https://$(address_of e2):2379'],
      caFile: $ETCD_PKI/ca.crt, certFile: $ETCD_PKI/etcd.crt, keyFile: $ETCD_PKI/etcd.key}}"
  fi
  run_kubeadm cp1 init --upload-certs <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $TOKEN}]
certificateKey: "$CERTIFICATE_KEY"
localAPIEndpoint: $(api_endpoint cp1)
nodeRegistration: $(registration cp1)
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $FIRST
imageRepository: lab.invalid
controlPlaneEndpoint: $1
networking: {podSubnet: 10.244.0.0/16}
etcd: $etcd
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
protectKernelDefaults: true
oomScoreAdj: 0
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%, nodefs.inodesFree: 0%}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
oomScoreAdj: 0
conntrack: {maxPerCore: 0}
END
  on cp1 cat /etc/kubernetes/admin.conf >"$KUBECONFIG"
}

# kubeadm_join NODE CONTROL-PLANE-ENDPOINT
kubeadm_join() {
  local control_plane=null
  [[ $1 != cp* ]] || control_plane="{certificateKey: '$CERTIFICATE_KEY', localAPIEndpoint: $(api_endpoint "$1")}"
  run_kubeadm "$1" join <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: {bootstrapToken: {apiServerEndpoint: "$2", token: $TOKEN, unsafeSkipCAVerification: true}}
nodeRegistration: $(registration "$1")
controlPlane: $control_plane
END
}
