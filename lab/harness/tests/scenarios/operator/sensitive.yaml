# Ready for as long as its host has no /etc/poison.
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: sensitive }
spec:
  selector:
    matchLabels: { app: sensitive }
  template:
    metadata:
      labels: { app: sensitive }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: lab.invalid/busybox:1
          command: [sleep, "86400"]
          readinessProbe:
            exec: { command: [sh, -c, "! test -e /host/poison"] }
            periodSeconds: 1
          volumeMounts: [{ name: etc, mountPath: /host, readOnly: true }]
      volumes: [{ name: etc, hostPath: { path: /etc } }]
