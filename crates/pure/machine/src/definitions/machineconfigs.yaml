# The metadata and the group are filled in. The field names are OpenShift's.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  scope: Cluster
  names:
    kind: MachineConfig
    listKind: MachineConfigList
    singular: machineconfig
    plural: machineconfigs
    shortNames: [mc]
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: GeneratedByController
          type: string
          jsonPath: '.metadata.annotations.machineconfiguration\.openshift\.io/generated-by-controller-version'
        - { name: IgnitionVersion, type: string, jsonPath: .spec.config.ignition.version }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Files, units, keys and kernel arguments for the nodes of each pool that selects it.
          type: object
          properties:
            # A misspelt field is kept, so that it is refused by name and not dropped.
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                config:
                  description: An Ignition config, of version 2.2 or 3.0 to 3.5.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                kernelArguments:
                  description: An entry may hold several, with spaces between them.
                  type: array
                  nullable: true
                  items: { type: string }
                osImageURL:
                  description: The image to boot, on hosts with rpm-ostree or bootc.
                  type: string
