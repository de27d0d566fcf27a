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
        - { name: Desired, type: string, jsonPath: .status.desired.version }
        - { name: State, type: string, jsonPath: ".status.history[0].state" }
        - { name: Started, type: date, jsonPath: ".status.history[0].startedTime" }
        - { name: Completed, type: date, jsonPath: ".status.history[0].completionTime" }
        - { name: Status, type: string, jsonPath: ".status.conditions[?(@.status=='True')].message" }
      schema:
        openAPIV3Schema:
          description: The version that the cluster is to run, and those that it has run. refit uses the one named "version".
          type: object
          properties:
            spec:
              type: object
              properties:
                desiredUpdate:
                  type: object
                  properties:
                    version:
                      description: The version that is asked for.
                      type: string
            status:
              type: object
              properties:
                desired:
                  type: object
                  properties:
                    version:
                      description: The version that is being worked towards, or has been reached.
                      type: string
                conditions:
                  description: What the operator is doing, and what is in its way.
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
                  description: Upgrades, newest first.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [version, state, startedTime]
                    properties:
                      version: { type: string }
                      state: { type: string, enum: [Partial, Completed] }
                      startedTime: { type: string, format: date-time }
                      completionTime: { type: string, format: date-time, nullable: true }
                refit:
                  type: object
                  properties:
                    goal:
                      description: The releases, digests and waivers of the latest upgrade. It carries its own format version.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
