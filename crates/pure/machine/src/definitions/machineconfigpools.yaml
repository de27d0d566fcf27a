# The metadata and the group are filled in. The field names are OpenShift's, but for spec.refit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  scope: Cluster
  names:
    kind: MachineConfigPool
    listKind: MachineConfigPoolList
    singular: machineconfigpool
    plural: machineconfigpools
    shortNames: [mcp]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Config, type: string, jsonPath: .status.configuration.name }
        - { name: Updated, type: string, jsonPath: '.status.conditions[?(@.type=="Updated")].status' }
        - { name: Updating, type: string, jsonPath: '.status.conditions[?(@.type=="Updating")].status' }
        - { name: Degraded, type: string, jsonPath: '.status.conditions[?(@.type=="Degraded")].status' }
        - { name: MachineCount, type: number, jsonPath: .status.machineCount }
        - { name: ReadyMachineCount, type: number, jsonPath: .status.readyMachineCount }
        - { name: UpdatedMachineCount, type: number, jsonPath: .status.updatedMachineCount }
        - { name: DegradedMachineCount, type: number, jsonPath: .status.degradedMachineCount }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Nodes that share their MachineConfigs, and how changes reach them.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                machineConfigSelector:
                  description: A label selector. An empty one selects nothing.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-map-type: atomic
                nodeSelector:
                  description: A label selector. An empty one selects nothing.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-map-type: atomic
                maxUnavailable:
                  description: A number of nodes, or a percentage that is rounded down. At least 1, which is the default.
                  x-kubernetes-int-or-string: true
                paused:
                  description: No further node is started.
                  type: boolean
                configuration:
                  description: The rendered config that the nodes are to have, and its sources. refit writes it.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                refit:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    drift:
                      description: What to do when a host has strayed from its config. The default is Report.
                      type: string
                      enum: [Report, Repair]
                    nodeDisruptionPolicy:
                      description: The files, units and sshkey whose change takes less than a reboot.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
