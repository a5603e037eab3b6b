apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeidentities.csr-warden.io
spec:
  group: csr-warden.io
  scope: Cluster
  names: {kind: NodeIdentity, plural: nodeidentities, singular: nodeidentity}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Machine, type: string, jsonPath: .spec.machine}
        - {name: Next expiry, type: string, jsonPath: .spec.nextExpiry}
        - {name: State, type: string, jsonPath: .spec.state}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: The kubelet certificates of one node name. csr-warden writes it.
          properties:
            spec:
              type: object
              properties:
                machine: {type: string, description: The machine of the newest certificate.}
                state:
                  type: string
                  enum: [valid, expired, retired, superseded, revoked]
                  description: Revoked while the name is barred, and otherwise the best state among the certificates.
                nextExpiry: {type: string, format: date-time, description: When the first of those in use expires.}
                otherNames: {type: array, items: {type: string}, description: That machine's other node names.}
                revocations:
                  type: array
                  description: One for each `csr-warden revoke`, oldest first. The last is the one that counts.
                  items:
                    type: object
                    required: [at]
                    properties:
                      at: {type: string, format: date-time}
                      by: {type: string, description: Who ran the command.}
                      reason: {type: string}
                      rejoin: {type: boolean, description: The first bootstrap that is asked for after `at` lifts the bar.}
                      liftedAt:
                        type: string
                        format: date-time
                        description: When that bootstrap was approved. Until then, the name takes no certificate at all.
                      accepted:
                        type: array
                        items: {type: string, pattern: "^[0-9a-f]{64}$"}
                        description: The sha256 of that bootstrap's certificate and of its renewals. Any other is refused.
                      until: {type: string, format: date-time, description: When every other must have expired.}
                      partial: {type: boolean, description: It was put back after a loss without the revocations before it.}
                      oldKeys:
                        type: array
                        items: {type: string, pattern: "^[0-9a-f]{64}$"}
                        description: The public keys of earlier certificates whose own records were lost. None of them may rejoin.
                undone:
                  type: array
                  description: The revocations that a person took back. One that goes in any other way is put back.
                  items:
                    type: object
                    required: [revokedAt, at]
                    properties:
                      revokedAt: {type: string, format: date-time}
                      at: {type: string, format: date-time}
                      by: {type: string}
                bootstrappedAt: {type: string, format: date-time, description: The machine's last bootstrap.}
                supersededBy:
                  type: object
                  description: The bootstrap that superseded every certificate of an origin before its issuedAt.
                  required: [requestedAt, issuedAt]
                  properties:
                    requestedAt: {type: string, format: date-time}
                    issuedAt: {type: string, format: date-time}
                registered:
                  type: object
                  description: The providerID of the Node that followed the bootstrap of that origin.
                  required: [origin, providerID]
                  properties:
                    origin: {type: string, format: date-time}
                    providerID: {type: string}
                forgotten:
                  type: object
                  description: The earliest origin and latest expiry of the client certificates that predate the ledger, or had no room.
                  required: [origin, notAfter]
                  properties:
                    origin: {type: string, format: date-time}
                    notAfter: {type: string, format: date-time}
                joinedAround:
                  type: object
                  description: The last bootstrap that another approver passed while the policy refused it.
                  required: [at, reason]
                  properties:
                    at: {type: string, format: date-time}
                    reason: {type: string}
                certificates:
                  type: array
                  description: Oldest first.
                  items:
                    type: object
                    required: [signer, sha256, serial, notBefore, notAfter, requester, requestedAt, approvedBy, issuedAt, origin]
                    properties:
                      signer: {type: string, enum: [serving, client]}
                      sha256: {type: string, pattern: "^[0-9a-f]{64}$", description: Of the DER.}
                      serial: {type: string, description: In hex.}
                      notBefore: {type: string, format: date-time}
                      notAfter: {type: string, format: date-time}
                      dnsNames: {type: array, items: {type: string}}
                      addresses: {type: array, items: {type: string}}
                      requester: {type: string}
                      requestedWith:
                        type: string
                        pattern: "^[0-9a-f]{64}$"
                        description: The sha256 of the client certificate that asked for it.
                      requestedAt: {type: string, format: date-time}
                      approvedBy: {type: string, description: "csr-warden, or the reason that another approver wrote."}
                      proof:
                        type: object
                        description: How the machine proved itself for this bootstrap.
                        required: [method, key]
                        properties:
                          method: {type: string}
                          key: {type: string}
                      issuedAt: {type: string, format: date-time, description: When it was approved.}
                      origin: {type: string, format: date-time, description: When its line of renewals began.}
                      orphan: {type: boolean, description: The ledger has no record of requestedWith itself.}
                      bootstrapKey:
                        type: string
                        pattern: "^[0-9a-f]{64}$"
                        description: The hash of its public key, if it is a client certificate that no node asked for.
                      key: {type: string, pattern: "^[0-9a-f]{64}$", description: The same for any other client certificate.}
                      machine: {type: string}
                      providerID: {type: string}
                      retired: {type: boolean, description: Its machine has left the inventory or been replaced.}
---
# A ConfigMap would not do. Once the last binding with a built-in kind of parameter is deleted, an API server reads
# no change to that kind until it restarts, for any admission policy.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: revocationsets.csr-warden.io
spec:
  group: csr-warden.io
  scope: Namespaced
  names: {kind: RevocationSet, plural: revocationsets, singular: revocationset}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: The ledger's revocations, for the admission policy. csr-warden keeps it and the NodeIdentities the same.
          properties:
            spec:
              type: object
              properties:
                nodes:
                  type: object
                  additionalProperties:
                    type: object
                    required: [refuse]
                    properties:
                      refuse: {type: string, enum: [all, listed, unlisted], description: Which of the node's credentials.}
                      certificates: {type: array, items: {type: string, pattern: "^[0-9a-f]{64}$"}}
                      since: {type: string, format: date-time, description: The revocation's time.}
                      until: {type: string, format: date-time, description: When it ends.}
