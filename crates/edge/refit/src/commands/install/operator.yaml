# manifests.rs fills in the namespace, the labels, the image and the flags. docs/security.md gives the reason for each right.
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      pod-security.kubernetes.io/enforce: privileged
- apiVersion: v1
  kind: ServiceAccount
  metadata: { name: refit }
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: { name: refit }
  rules:
    - { apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch] }
    - { apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete] }
    - { apiGroups: [""], resources: [pods/eviction, events], verbs: [create] }
    - { apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [list, watch] }
    - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch] }
    - { apiGroups: [refit.dev, config.openshift.io], resources: [clusterversions], verbs: [get, list, watch, create, patch] }
    - { apiGroups: [refit.dev, config.openshift.io], resources: [clusterversions/status], verbs: [patch] }
    - { apiGroups: [refit.dev, config.openshift.io], resources: [clusteroperators], verbs: [list, watch] }
    - { apiGroups: [config.openshift.io], resources: [clusteroperators], verbs: [create] }
    - { apiGroups: [config.openshift.io], resources: [clusteroperators, clusteroperators/status], resourceNames: [machine-config], verbs: [get, patch] }
    - { apiGroups: [refit.dev, machineconfiguration.openshift.io], resources: [machineconfigs, machineconfigpools], verbs: [get, list, watch, create, patch] }
    - { apiGroups: [refit.dev, machineconfiguration.openshift.io], resources: [machineconfigpools/status], verbs: [patch] }
    - { apiGroups: [operator.openshift.io], resources: [machineconfigurations], resourceNames: [cluster], verbs: [get] }
    - { apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
    # For --surge.
    - { apiGroups: [machine.openshift.io, cluster.x-k8s.io], resources: [machines, machinesets, machinedeployments], verbs: [list, patch] }
    # For the checks before an upgrade.
    - { apiGroups: [""], resources: [namespaces, persistentvolumes, services], verbs: [list] }
    - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list] }
    - { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list] }
    - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list] }
    - { apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list] }
    - { apiGroups: [upgrade.cattle.io], resources: [plans], verbs: [list] }
    - { apiGroups: [admissionregistration.k8s.io, flowcontrol.apiserver.k8s.io, networking.k8s.io, resource.k8s.io, storage.k8s.io], resources: ["*"], verbs: [list] }
    # Without the right, a kind that is not served could not be told from one that is hidden.
    - { apiGroups: [apiserver.openshift.io], resources: [apirequestcounts], verbs: [list] }
    - { apiGroups: [security.openshift.io], resources: [securitycontextconstraints], verbs: [list] }
    - { apiGroups: [""], resources: [configmaps], resourceNames: [admin-acks, admin-gates], verbs: [get, list] }
    - { nonResourceURLs: [/metrics], verbs: [get] }
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: { name: refit }
  rules:
    - { apiGroups: [upgrade.cattle.io], resources: [plans], verbs: [watch] }
    - { apiGroups: [upgrade.cattle.io], resources: [plans/status], verbs: [patch] }
    - { apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete] }
    - { apiGroups: [""], resources: [secrets], verbs: [get, list, watch] }
    - { apiGroups: [""], resources: [configmaps], resourceNames: [release-keys], verbs: [get] }
    - { apiGroups: [""], resources: [events], verbs: [list] }
    - { apiGroups: [""], resources: [pods], verbs: [create] }
    - { apiGroups: [""], resources: [pods/log], verbs: [get] }
    - { apiGroups: [""], resources: [pods/exec], verbs: [get, create] }
    - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch] }
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: { name: refit, namespace: kube-system }
  rules:
    - { apiGroups: [""], resources: [configmaps], resourceNames: [refit-ledger], verbs: [get, list, watch, patch] }
    - { apiGroups: [""], resources: [configmaps], resourceNames: [kubeadm-config, kubelet-config], verbs: [get, list] }
    - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [refit], verbs: [get, list, patch] }
    # RBAC cannot limit this verb to a name.
    - { apiGroups: [""], resources: [configmaps], verbs: [create] }
    - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: { name: refit, namespace: kube-node-lease }
  rules:
    - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get] }
# The account that Plans name as a rule, with what the stock images' `prepare` reads.
- apiVersion: v1
  kind: ServiceAccount
  metadata: { name: system-upgrade }
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: { name: refit-jobs }
  rules:
    - { apiGroups: [""], resources: [nodes], verbs: [get, list] }
    - { apiGroups: [upgrade.cattle.io], resources: [plans], verbs: [get] }
- apiVersion: apps/v1
  kind: Deployment
  metadata: { name: refit }
  spec:
    selector:
      matchLabels: { app.kubernetes.io/name: refit, app.kubernetes.io/component: operator }
    template:
      metadata:
        labels:
          app.kubernetes.io/name: refit
          app.kubernetes.io/component: operator
          # It stays through a drain of its node, whether refit's or that of a Job of the old controller's.
          refit.dev/stays: "true"
          upgrade.cattle.io/controller: refit
      spec:
        serviceAccountName: refit
        priorityClassName: system-cluster-critical
        nodeSelector: { kubernetes.io/os: linux }
        # A cordon too, or in a cluster of one node nobody could lift it.
        tolerations:
          - { operator: Exists, effect: NoSchedule }
          - { key: CriticalAddonsOnly, operator: Exists }
          - { key: node-role.kubernetes.io/etcd, operator: Exists }
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                preference:
                  matchExpressions: [{ key: node-role.kubernetes.io/control-plane, operator: Exists }]
        securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
          seccompProfile: { type: RuntimeDefault }
        containers:
          - name: operator
            imagePullPolicy: IfNotPresent
            envFrom:
              # The old controller's settings, and the keys of a store.
              - configMapRef: { name: default-controller-env, optional: true }
              - secretRef: { name: refit, optional: true }
            env:
              - { name: HOME, value: /work }
              - { name: TMPDIR, value: /work }
              - { name: REFIT_POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
              - { name: REFIT_NOTIFY, valueFrom: { secretKeyRef: { name: refit-webhook, key: url, optional: true } } }
            ports: [{ name: metrics, containerPort: 9783 }]
            livenessProbe: { httpGet: { path: /healthz, port: metrics }, timeoutSeconds: 5, failureThreshold: 6 }
            readinessProbe: { httpGet: { path: /readyz, port: metrics }, timeoutSeconds: 5, periodSeconds: 5 }
            resources:
              requests: { cpu: 10m, memory: 64Mi }
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: { drop: [ALL] }
            volumeMounts: [{ name: work, mountPath: /work }]
        volumes: [{ name: work, emptyDir: {} }]
