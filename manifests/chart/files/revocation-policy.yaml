# The spec of the ValidatingAdmissionPolicy that shuts revoked nodes out. A hub installs it too.
# A set that is missing locks no one out.
failurePolicy: Ignore
paramKind: {apiVersion: csr-warden.io/v1, kind: RevocationSet}
matchConstraints:
  resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}
matchConditions:
  - name: from-a-node-or-placing-a-pod
    expression: >-
      request.userInfo.username.startsWith('system:node:')
      || (request.operation == 'CREATE' && request.kind.group == '' && request.kind.kind in ['Pod', 'Binding'])
variables:
  - name: requester
    expression: "request.userInfo.username.startsWith('system:node:') ? request.userInfo.username.substring(12) : ''"
  - name: entry
    expression: params.?spec.?nodes[?variables.requester].orValue(dyn({'refuse':'none'}))
  - name: listed
    expression: >-
      request.userInfo.?extra[?'authentication.kubernetes.io/credential-id'].orValue([])
      .filter(id, id.startsWith('X509SHA256='))
      .map(id, id.substring(11) in variables.entry.?certificates.orValue([]))
  - name: target
    expression: >-
      request.operation != 'CREATE' || request.kind.group != '' ? ''
      : request.kind.kind == 'Pod' ? object.?spec.?nodeName.orValue('')
      : request.kind.kind == 'Binding' ? object.?target.?name.orValue('')
      : ''
validations:
  - expression: >-
      variables.entry.refuse != 'all'
      && !(variables.entry.refuse == 'listed' && true in variables.listed)
      && !(variables.entry.refuse == 'unlisted' && false in variables.listed)
    reason: Forbidden
    message: this node's certificate has been revoked with csr-warden
  # A node may read the Secrets of any pod that names it, even with no Node.
  - expression: params.?spec.?nodes[?variables.target].?refuse.orValue('') != 'all'
    reason: Forbidden
    message: this pod's node has been revoked with csr-warden
