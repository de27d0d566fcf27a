apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: $REPLICAS
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor # so that a cordoned node does not count
          labelSelector: {matchLabels: {app: web}}
      containers:
        - name: web
          image: lab.invalid/busybox:1
          # Serves its name for two seconds before it turns Ready, so that the prober has found a replica by the time
          # the budget counts it. Stops serving the moment it is told to.
          command:
            - sh
            - -c
            - trap exit TERM; hostname >/tmp/name; httpd -f -h /tmp & sleep 2; touch /tmp/ready; wait
          readinessProbe: {httpGet: {port: 80, path: /ready}, periodSeconds: 1, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 16Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: $MIN_AVAILABLE
  selector: {matchLabels: {app: web}}
