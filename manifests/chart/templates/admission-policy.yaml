{{- $name := include "csr-warden.name" . -}}
{{- $metadata := omit (include "csr-warden.metadata" . | fromYaml) "namespace" -}}
{{- /* The runbook finds these two by their labels, whatever the release is called. */ -}}
{{- $_ := set $metadata.labels "app.kubernetes.io/component" "enforce" -}}
{{- $enforces := include "csr-warden.enforces" . -}}
{{- $isServed := include "csr-warden.hasAdmission" . -}}
{{- if and $enforces (not $isServed) -}}
  {{- fail (printf "enforce.enabled needs Kubernetes 1.30 or later, not %s" .Capabilities.KubeVersion.Version) -}}
{{- end -}}

{{- /*
After an upgrade that failed, `helm uninstall` and `helm rollback` remove only what that revision lists, and would
leave these two to shut every approver out. So the upgrade that drops them makes them its first hooks, which Helm deletes.
*/ -}}
{{- $retires := false -}}
{{- if and (not $enforces) $isServed .Release.IsUpgrade -}}
  {{- $live := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" $name -}}
  {{- $owner := dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace -}}
  {{- $retires = eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live) .Release.Namespace -}}
  {{- if $retires -}}
    {{- /* A Helm that keeps them when a later hook fails can then adopt them again. */ -}}
    {{- $_ := set $metadata.labels "app.kubernetes.io/managed-by" "Helm" -}}
    {{- $_ := set $metadata "annotations" (merge $owner (dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded")) -}}
  {{- end -}}
{{- end -}}

{{- if or $enforces $retires -}}
{{- /*
Nobody is shut out until the controller has marked its account. But two upgrades must leave no gap: one from a policy that did
not wait, and one that adds a signer, which the pods learn of a minute later. A render that cannot look has to take
enforce.enabled=true for such an upgrade.
*/ -}}
{{- $signers := (include "csr-warden.policy" . | fromJson).signers -}}
{{- $isAtOnce := and (.Values.enforce).enabled (not (include "csr-warden.canLook" .)) -}}
{{- with lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" $name -}}
  {{- $isAtOnce = true -}}
  {{- range .spec.variables -}}
    {{- if and (eq .name "atOnce") (eq .expression `""`) }}{{ $isAtOnce = false }}{{ end -}}
  {{- end -}}
  {{- with lookup "v1" "ServiceAccount" $.Release.Namespace $name | dig "metadata" "annotations" "csr-warden.io/enforces" "" -}}
    {{- $marked := splitList "," . -}}
    {{- $isAtOnce = false -}}
    {{- range $signers -}}
      {{- if not (has . $marked) }}{{ $isAtOnce = true }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $atOnce := "" -}}
{{- /* Under anyPolicy, only the controller knows the signers. */ -}}
{{- if and $isAtOnce (not .Values.anyPolicy) }}{{ $atOnce = join "," $signers }}{{ end -}}

{{- $spec := .Files.Get "files/admission-policy.yaml" | fromYaml -}}
{{- /* JSON is a CEL literal too, so a value stays text. `--reuse-values` may bring no default. */ -}}
{{- $_ := set $spec "variables" (concat (list
  (dict "name" "signers" "expression" (include "csr-warden.signerNames" .))
  (dict "name" "approver" "expression" (printf "system:serviceaccount:%s:%s" .Release.Namespace $name | toJson))
  (dict "name" "admins" "expression" (dig "admins" (list "system:masters" "kubeadm:cluster-admins") (.Values.enforce | default dict) | toJson))
  (dict "name" "atOnce" "expression" (toJson $atOnce))
) $spec.variables) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- toYaml $spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  paramRef: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}, parameterNotFoundAction: Allow}
  validationActions: [{{ $retires | ternary "Audit" "Deny" }}]
{{- end }}
