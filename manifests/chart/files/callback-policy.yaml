# The spec of the ValidatingAdmissionPolicy that keeps Services off the ports on which machines are called. A hub installs it too.
failurePolicy: Fail
paramKind: {apiVersion: v1, kind: ServiceAccount}
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
matchConditions:
  - name: has-external-ips
    expression: object.spec.?externalIPs.orValue([]).size() > 0
  # One that was there before must still be able to lose its finalizers.
  - name: changes-them
    expression: oldObject == null || object.spec.?externalIPs != oldObject.spec.?externalIPs || object.spec.?ports != oldObject.spec.?ports
variables:
  - name: enforced
    expression: >-
      (has(params.metadata.annotations) && 'csr-warden.io/enforces' in params.metadata.annotations
      ? string(params.metadata.annotations['csr-warden.io/enforces']) : '').split(',')
validations:
  - expression: object.spec.?ports.orValue([]).all(each, !('port:' + string(each.port) in variables.enforced))
    reason: Forbidden
    message: csr-warden calls machines on this port, so no Service may have it with externalIPs
