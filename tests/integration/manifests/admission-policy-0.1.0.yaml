# What version 0.1.0 of the chart installs for enforce.enabled=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: csr-warden
    app.kubernetes.io/name: csr-warden
  name: csr-warden
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - certificates.k8s.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - certificatesigningrequests/approval
      scope: '*'
    - apiGroups:
      - certificates.k8s.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - certificatesigningrequests
      scope: '*'
  validations:
  - expression: 'request.operation == ''CREATE'' || !(oldObject.spec.signerName in variables.signers)
      || request.userInfo.username == variables.approver || object.?status.?conditions.orValue([]).all(new,
      !(new.type in [''Approved'', ''Denied'']) || oldObject.?status.?conditions.orValue([]).exists(old,
      old.type == new.type && old.?reason.orValue('''') == new.?reason.orValue(''''))
      || (new.?reason.orValue('''') == (new.type == ''Approved'' ? ''KubectlApprove''
      : ''KubectlDeny'') && request.userInfo.groups.exists(group, group in variables.admins)))'
    message: only csr-warden decides this signer's requests; a member of enforce.admins
      may use kubectl certificate approve or deny
    reason: Forbidden
  - expression: request.operation != 'CREATE' || !(object.spec.signerName in ['kubernetes.io/kubelet-serving',
      'kubernetes.io/kube-apiserver-client-kubelet']) || [object.metadata.?name.orValue(''),
      object.metadata.?generateName.orValue('')].all(name, size(bytes(name)) <= 253)
    message: the name of a kubelet's request may have at most 253 bytes
    reason: Invalid
  - expression: request.operation != 'CREATE' || !(object.spec.signerName in ['kubernetes.io/kubelet-serving',
      'kubernetes.io/kube-apiserver-client-kubelet']) || size(object.spec.request) <
      174764 || (size(object.spec.request) == 174764 && string(object.spec.request).endsWith('='))
    message: a kubelet's request may have at most 128 KiB of PEM
    reason: Invalid
  variables:
  - expression: '["kubernetes.io/kubelet-serving"]'
    name: signers
  - expression: '"system:serviceaccount:csr-warden:csr-warden"'
    name: approver
  - expression: '["system:masters","kubeadm:cluster-admins"]'
    name: admins
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: csr-warden
    app.kubernetes.io/name: csr-warden
  name: csr-warden
spec:
  policyName: csr-warden
  validationActions: [Deny]

