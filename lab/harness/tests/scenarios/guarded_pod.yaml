# One pod that can only run on w2, under a budget that is open until its minAvailable is raised.
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeSelector: {kubernetes.io/hostname: w2}
      containers:
        - name: db
          image: lab.invalid/busybox:1
          command: [sh, -c, trap exit TERM; sleep inf & wait]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: keep-db}
spec:
  minAvailable: 0
  selector: {matchLabels: {app: db}}
