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
  {{- .Files.Get "files/callback-policy.yaml" | fromYaml | toYaml | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ $name }}-callback, labels: {{ $labels }}}
spec:
  policyName: {{ $name }}-callback
  paramRef: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
