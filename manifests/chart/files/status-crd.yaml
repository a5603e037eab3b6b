apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: guardedclusters.csr-warden.io
spec:
  group: csr-warden.io
  scope: Namespaced
  names: {kind: GuardedCluster, plural: guardedclusters, singular: guardedcluster}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Enforced, type: string, jsonPath: '.status.conditions[?(@.type=="Enforced")].status'}
        - {name: Nodes, type: integer, jsonPath: .status.nodes}
        - {name: Waiting, type: integer, jsonPath: .status.waiting}
        - {name: Findings, type: integer, jsonPath: .status.findings}
        - {name: Seen, type: date, jsonPath: .status.seen}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          type: object
          description: How a cluster that csr-warden guards is doing. The leader writes it.
          properties:
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                seen: {type: string, format: date-time, description: When it was last written. Over a minute ago means that no replica leads.}
                writer: {type: string, description: The replica of a hub that wrote it.}
                nodes: {type: integer}
                waiting: {type: integer, description: The number of requests that wait.}
                findings: {type: integer, description: The number of things for a person to look at.}
                firstFindings: {type: array, items: {type: string}}
                oldestWaiting:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string, description: Of the CertificateSigningRequest.}
                      since: {type: string, format: date-time}
                      reason: {type: string}
                      message: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
