# The spec of the MutatingAdmissionPolicy that takes the webhook's place under a hub.
# A Node must be able to register whatever becomes of this.
failurePolicy: Ignore
reinvocationPolicy: Never
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes]}
matchConditions:
  - name: lacks-the-taint
    expression: "!object.?spec.?taints.orValue([]).exists(taint, taint.key == 'csr-warden.io/joining')"
mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        (object.?spec.?taints.hasValue() ? [] : [JSONPatch{op: 'add', path: '/spec/taints', value: []}])
        + [JSONPatch{op: 'add', path: '/spec/taints/-', value: {'key': 'csr-warden.io/joining', 'effect': 'NoSchedule'}}]
