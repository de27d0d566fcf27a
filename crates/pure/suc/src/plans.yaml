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
                serviceAccountName: { type: string }
                cordon: { type: boolean }
                drain:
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
                exclusive: { type: boolean }
                window:
                  type: object
                  properties:
                    days: { type: array, minItems: 1, items: { type: string } }
                    startTime: { type: string }
                    endTime: { type: string }
                    timeZone: { type: string }
                postCompleteDelay: { type: string }
                postCompleteLabels: *labels
                jobActiveDeadlineSecs: { type: integer, format: int64 }
                priorityClassName: { type: string }
            status:
              type: object
              properties:
                latestVersion: { type: string }
                latestHash: { type: string }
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
