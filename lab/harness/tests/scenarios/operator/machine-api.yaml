# A component that needs $START seconds before it answers its probes, and then reports its version.
apiVersion: v1
kind: ServiceAccount
metadata: {name: machine-api, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: machine-api}
rules:
  - {apiGroups: [config.openshift.io], resources: [clusteroperators, clusteroperators/status], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: machine-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-api}
subjects: [{kind: ServiceAccount, name: machine-api, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: machineset-controller, namespace: default}
spec:
  selector: {matchLabels: {app: machineset-controller}}
  template:
    metadata: {labels: {app: machineset-controller}}
    spec:
      serviceAccountName: machine-api
      containers:
        - name: controller
          image: lab.invalid/busybox:1
          command:
            - sh
            - -c
            - |
              trap 'exit 143' TERM
              sleep $START & wait
              httpd -h /tmp
              until /kubectl patch co machine-api --subresource=status --type=merge --patch "$STATUS"; do sleep 1; done
              sleep inf & wait
          env:
            - name: STATUS
              value: >-
                {"status": {"versions": [{"name": "operator", "version": "0.0.1-snapshot"}],
                "conditions": [{"type": "Available", "status": "True"}, {"type": "Degraded", "status": "False"}]}}
          livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 3, failureThreshold: 3}
          readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
          volumeMounts: [{name: kubectl, mountPath: /kubectl}]
      volumes: [{name: kubectl, hostPath: {path: /usr/bin/kubectl, type: File}}]
---
apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata: {name: machine-api}
spec: {}
status:
  versions: [{name: operator, version: 0.0.1-snapshot}]
