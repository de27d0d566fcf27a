# definition.rs fills in the metadata and the group. The field names are OpenShift's.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  scope: Cluster
  names:
    kind: ClusterOperator
    listKind: ClusterOperatorList
    singular: clusteroperator
    plural: clusteroperators
    shortNames: [co]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Version, type: string, jsonPath: '.status.versions[?(@.name=="operator")].version' }
        - { name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status' }
        - { name: Progressing, type: string, jsonPath: '.status.conditions[?(@.type=="Progressing")].status' }
        - { name: Degraded, type: string, jsonPath: '.status.conditions[?(@.type=="Degraded")].status' }
        - { name: Since, type: date, jsonPath: '.status.conditions[?(@.type=="Available")].lastTransitionTime' }
      schema:
        openAPIV3Schema:
          description: How a component of a release stands. The component writes the status itself.
          type: object
          properties:
            spec: { type: object }
            status:
              type: object
              properties:
                conditions:
                  description: Available, Progressing, Degraded and Upgradeable.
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
                versions:
                  description: What has been rolled out. That of the whole is named "operator".
                  type: array
                  items:
                    type: object
                    required: [name, version]
                    properties:
                      name: { type: string }
                      version: { type: string }
                relatedObjects:
                  description: Where `refit why` looks for the cause of its trouble.
                  type: array
                  items:
                    type: object
                    properties:
                      group: { type: string }
                      resource: { type: string }
                      namespace: { type: string }
                      name: { type: string }
                extension: { type: object, nullable: true, x-kubernetes-preserve-unknown-fields: true }
