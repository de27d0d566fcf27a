# definition.rs fills in the metadata and the group. Outside `status.refit`, the field names are OpenShift's.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  scope: Cluster
  names:
    kind: ClusterVersion
    listKind: ClusterVersionList
    singular: clusterversion
    plural: clusterversions
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Version, type: string, jsonPath: '.status.history[?(@.state=="Completed")].version' }
        - { name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status' }
        - { name: Progressing, type: string, jsonPath: '.status.conditions[?(@.type=="Progressing")].status' }
        - { name: Since, type: date, jsonPath: '.status.conditions[?(@.type=="Progressing")].lastTransitionTime' }
        - { name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Progressing")].message' }
      schema:
        openAPIV3Schema:
          description: The version that the cluster is to run, and those that it has run. refit uses the one named "version".
          type: object
          properties:
            spec:
              type: object
              properties:
                clusterID:
                  description: A UUID for the update graph. By default it is the UID of the namespace kube-system.
                  type: string
                channel:
                  description: Where updates are looked for. Without one they are not.
                  type: string
                upstream:
                  description: The URL of an update graph. Without one, the channel is the distribution's own.
                  type: string
                desiredUpdate:
                  type: object
                  properties:
                    version:
                      description: A release that is on offer, or a version of Kubernetes.
                      type: string
                    image:
                      description: The image of a release, which need not be on offer.
                      type: string
                    force:
                      description: Sets a release's preconditions and its dry run aside, but never its signature.
                      type: boolean
                    architecture:
                      description: OpenShift's tools send it. It has no effect.
                      type: string
                overrides:
                  description: Objects of the release that are neither written nor waited for.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [kind, name, unmanaged]
                    properties:
                      group: { type: string }
                      kind: { type: string }
                      namespace: { type: string }
                      name: { type: string }
                      unmanaged: { type: boolean }
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                desired: &release
                  type: object
                  properties:
                    version: { type: string }
                    image: { type: string }
                    url: { type: string }
                    channels: { type: array, items: { type: string } }
                conditions: &conditions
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
                      lastTransitionTime: { type: string, format: date-time }
                history:
                  description: Updates, newest first.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [version, state, startedTime]
                    properties:
                      version: { type: string }
                      image: { type: string }
                      state: { type: string, enum: [Partial, Completed] }
                      startedTime: { type: string, format: date-time }
                      completionTime: { type: string, format: date-time, nullable: true }
                      verified: { type: boolean }
                      acceptedRisks: { type: string }
                availableUpdates:
                  description: Those that are recommended, newest first.
                  type: array
                  items: *release
                conditionalUpdates:
                  description: Those that have known risks.
                  type: array
                  items:
                    type: object
                    properties:
                      release: *release
                      risks: { type: array, items: { type: object, x-kubernetes-preserve-unknown-fields: true } }
                      conditions: *conditions
                refit:
                  description: The latest upgrade of Kubernetes, and the release's progress. It carries its own format version.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
