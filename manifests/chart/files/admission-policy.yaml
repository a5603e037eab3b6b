# The spec of the ValidatingAdmissionPolicy. The chart puts four variables first: signers, approver, admins and atOnce.
# The binary holds this file too, and takes a policy to be in force only if it has these variables, and the first rule
# and validation.
failurePolicy: Fail
# The controller's own. It notes there what to enforce once it is ready, and the account goes with its namespace. Unlike
# most built-in kinds, an API server goes on reading this one after a binding has been deleted.
paramKind: {apiVersion: v1, kind: ServiceAccount}
matchConstraints:
  resourceRules:
    # No other subresource can add an Approved or Denied condition.
    - apiGroups: [certificates.k8s.io]
      apiVersions: ["*"]
      operations: [UPDATE]
      resources: [certificatesigningrequests/approval]
      scope: "*"
    - apiGroups: [certificates.k8s.io]
      apiVersions: ["*"]
      operations: [CREATE]
      resources: [certificatesigningrequests]
      scope: "*"
variables:
  - name: enforced
    expression: >-
      variables.atOnce.split(',')
      + (has(params.metadata.annotations) && 'csr-warden.io/enforces' in params.metadata.annotations
      ? string(params.metadata.annotations['csr-warden.io/enforces']) : '').split(',')
  # Another product may borrow the serving signer, and approve its own requests.
  - name: isCovered
    expression: >-
      oldObject.spec.signerName in variables.signers
      && (oldObject.spec.signerName != 'kubernetes.io/kubelet-serving' ? 'client' in variables.enforced
      : 'serving' in variables.enforced && ('foreign' in variables.enforced
      || oldObject.spec.?username.orValue('').startsWith('system:node:')))
  - name: isAdmin
    expression: >-
      request.userInfo.groups.exists(group, group in variables.admins)
      || authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicybindings')
      .name(params.metadata.name).check('delete').allowed()
validations:
  # A provider's approver often holds an administrator's kubeconfig, so being one is not enough.
  - expression: >-
      request.operation == 'CREATE'
      || !variables.isCovered
      || request.userInfo.username == variables.approver
      || object.?status.?conditions.orValue([]).all(new,
      !(new.type in ['Approved', 'Denied'])
      || oldObject.?status.?conditions.orValue([]).exists(old,
      old.type == new.type && old.?reason.orValue('') == new.?reason.orValue(''))
      || (new.?reason.orValue('') == (new.type == 'Approved' ? 'KubectlApprove' : 'KubectlDeny')
      && variables.isAdmin))
    reason: Forbidden
    message: only csr-warden decides this signer's requests; a member of enforce.admins may use kubectl certificate approve or deny
  - expression: >-
      request.operation != 'CREATE'
      || !(object.spec.signerName in ['kubernetes.io/kubelet-serving', 'kubernetes.io/kube-apiserver-client-kubelet'])
      || [object.metadata.?name.orValue(''), object.metadata.?generateName.orValue('')].all(name, size(bytes(name)) <= 253)
    reason: Invalid
    message: the name of a kubelet's request may have at most 253 bytes
  # Admission sees base64, in which 128 KiB are 174764 characters, the last of them padding.
  - expression: >-
      request.operation != 'CREATE'
      || !(object.spec.signerName in ['kubernetes.io/kubelet-serving', 'kubernetes.io/kube-apiserver-client-kubelet'])
      || size(object.spec.request) < 174764
      || (size(object.spec.request) == 174764 && string(object.spec.request).endsWith('='))
    reason: Invalid
    message: a kubelet's request may have at most 128 KiB of PEM
