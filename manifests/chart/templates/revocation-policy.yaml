{{- $name := print (include "csr-warden.name" .) "-revoked" -}}
{{- $isServed := and (include "csr-warden.hasAdmission" .) (not (include "csr-warden.isHub" .)) -}}
{{- $isWanted := and (include "csr-warden.policy" . | fromJson).keepsLedger (not .Values.dryRun) -}}

{{- /* Neither `ledger: false` nor a dry run takes a revocation away, so the policy stays while this release has one. */ -}}
{{- if and $isServed (not $isWanted) (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "revocationsets.csr-warden.io") -}}
  {{- $binding := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicyBinding" "" $name -}}
  {{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $binding) .Release.Namespace -}}
    {{- range $node, $entry := lookup "csr-warden.io/v1" "RevocationSet" .Release.Namespace "csr-warden" | dig "spec" "nodes" dict -}}
      {{- $isWanted = true -}}
      {{- if and $.Values.dryRun (eq $entry.refuse "unlisted") -}}
        {{- fail (printf "dryRun: node %s was revoked and has joined again, and would be locked out at its next renewal, which a dry run does not record. Install the dry run as a second release, in another namespace" $node) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- if and $isServed $isWanted -}}
{{- /* Argo CD renders without looking at the cluster, so it is told to keep them. */ -}}
{{- $metadata := dict "name" $name "labels" (include "csr-warden.labels" . | fromYaml) "annotations" (dict "argocd.argoproj.io/sync-options" "Prune=false") -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- .Files.Get "files/revocation-policy.yaml" | fromYaml | toYaml | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  paramRef: {name: csr-warden, namespace: {{ .Release.Namespace | quote }}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
