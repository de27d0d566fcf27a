# Objects that are valid under upstream's definition are valid here. Kubernetes' own types are left to the Job's validation.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: plans.upgrade.cattle.io
  labels:
    app.kubernetes.io/managed-by: refit
  annotations:
    # Removing the definition removes every Plan.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: upgrade.cattle.io
  scope: Namespaced
  names: { kind: Plan, listKind: PlanList, singular: plan, plural: plans }
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Image, type: string, jsonPath: .spec.upgrade.image }
        - { name: Channel, type: string, jsonPath: .spec.channel }
        - { name: Version, type: string, jsonPath: .spec.version }
        - { name: Complete, type: string, jsonPath: ".status.conditions[?(@.type=='Complete')].status" }
        - { name: Message, type: string, jsonPath: ".status.conditions[?(@.message!='')].message" }
        - { name: Applying, type: string, jsonPath: .status.applying, priority: 10 }
      schema:
        openAPIV3Schema:
          description: A Job to run once on each chosen node, and again whenever the version changes.
          type: object
          properties:
            spec:
              type: object
              required: [upgrade]
              properties:
                upgrade: &container
                  type: object
                  required: [image]
                  properties:
                    image:
                      description: Without a tag or a digest, it gets the version as its tag.
                      type: string
                    command: &texts { type: array, items: { type: string } }
                    args: *texts
                    envs: &objects { type: array, items: { type: object, x-kubernetes-preserve-unknown-fields: true } }
                    envFrom: *objects
                    securityContext: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    volumes:
                      description: Paths of the host, and where the container sees them.
                      type: array
                      items:
                        type: object
                        required: [name, source, destination]
                        properties:
                          name: { type: string }
                          source: { type: string }
                          destination: { type: string }
                prepare: *container
                version: { type: string, description: Outranks the channel. }
                channel: { type: string, description: A URL that redirects to one which ends in the version. }
                concurrency: { type: integer, format: int64, description: Nodes at a time. Without it none starts. }
                nodeSelector: &selector
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels: &labels { type: object, additionalProperties: { type: string } }
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string }
                          operator: { type: string }
                          values: *texts
                serviceAccountName: { type: string, description: The account of the Jobs. }
                cordon: { type: boolean, description: Cordon each node without draining it. }
                drain:
                  description: Drain each node first. The fields are the flags of kubectl drain.
                  type: object
                  properties:
                    podSelector: *selector
                    ignoreDaemonSets: { type: boolean }
                    deleteEmptydirData: { type: boolean }
                    deleteLocalData: { type: boolean }
                    force: { type: boolean }
                    timeout: { x-kubernetes-int-or-string: true }
                    gracePeriod: { type: integer, format: int32 }
                    disableEviction: { type: boolean }
                    skipWaitForDeleteTimeout: { type: integer }
                secrets:
                  description: Mounted in the Jobs. A change to one runs the Plan again unless it ignores updates.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: { type: string }
                      path: { type: string }
                      ignoreUpdates: { type: boolean }
                      defaultMode: { type: integer, format: int32 }
                tolerations: *objects
                imagePullSecrets: *objects
                exclusive: { type: boolean, description: No other exclusive Plan runs on the node at the same time. }
                window:
                  description: Nodes start only within it.
                  type: object
                  properties:
                    days: { type: array, minItems: 1, items: { type: string } }
                    startTime: { type: string }
                    endTime: { type: string }
                    timeZone: { type: string }
                postCompleteDelay: { type: string, description: How long a node keeps its slot after its Job. }
                postCompleteLabels: *labels
                jobActiveDeadlineSecs: { type: integer, format: int64, description: How long a Job may run. }
                priorityClassName: { type: string, description: Of the pods of the Jobs. }
            status:
              type: object
              properties:
                latestVersion: { type: string, description: The version that the spec or the channel gives. }
                latestHash: { type: string, description: A node is done once its label for this Plan has this value. }
                applying: *texts
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      lastUpdateTime: { type: string }
                      lastTransitionTime: { type: string }
