{{- /*
kube-proxy sends a call for a Service's externalIPs to its pods, which could then answer for any machine. The controller
notes on its service account which ports it calls.
*/ -}}
{{- if and (include "csr-warden.enforces" .) (include "csr-warden.policy" . | fromJson).callsBack -}}
{{- $name := include "csr-warden.name" . -}}
{{- $labels := set (include "csr-warden.labels" . | fromYaml) "app.kubernetes.io/component" "enforce" | toJson -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ $name }}-callback, labels: {{ $labels }}}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ServiceAccount}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
  matchConditions:
    - name: has-external-ips
      expression: object.spec.?externalIPs.orValue([]).size() > 0
    {{- /* One that was there before must still be able to lose its finalizers. */}}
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ $name }}-callback, labels: {{ $labels }}}
spec:
  policyName: {{ $name }}-callback
  paramRef: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
