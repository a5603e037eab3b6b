{{/* What the release does, from the values, the policy and the cluster. A switch gives "true" or nothing. */}}

{{/* Helm can read the cluster, as it cannot under `helm template` and Argo CD. */}}
{{- define "csr-warden.canLook" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end -}}
{{- end -}}

{{/* Kubernetes serves ValidatingAdmissionPolicies. */}}
{{- define "csr-warden.hasAdmission" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end -}}

{{/* The release shuts other approvers out. In a dry run that would leave none. */}}
{{- define "csr-warden.enforces" -}}
{{- $isOn := (.Values.enforce).enabled -}}
{{- if kindIs "invalid" $isOn -}}
  {{- $isOn = and (include "csr-warden.hasAdmission" .) (or .Values.anyPolicy (include "csr-warden.policy" . | fromJson).denies) -}}
{{- end -}}
{{- if and $isOn (not .Values.dryRun) (not (include "csr-warden.isHub" .)) }}true{{ end -}}
{{- end -}}

{{/* The release writes Nodes. A dry run must not taint Nodes that it will never release. */}}
{{- define "csr-warden.joins" -}}
{{- $isOn := .Values.join.enabled -}}
{{- if kindIs "invalid" $isOn -}}
  {{- $isOn = or .Values.anyPolicy (include "csr-warden.policy" . | fromJson).setsNodes -}}
{{- end -}}
{{- if and $isOn (not .Values.dryRun) (not (include "csr-warden.isHub" .)) }}true{{ end -}}
{{- end -}}

{{/* Each replica makes a key for the webhook. */}}
{{- define "csr-warden.makesOwnKey" -}}
{{- if and (include "csr-warden.joins" .) (not .Values.join.certManager) (not .Values.join.existingSecret) }}true{{ end -}}
{{- end -}}

{{/* The name or address by which the API server calls the webhook. */}}
{{- define "csr-warden.webhookHost" -}}
{{- .Values.join.webhookHost | default (printf "%s.%s.svc" (include "csr-warden.name" .) .Release.Namespace) -}}
{{- end -}}

{{/* The CA of join.existingSecret in base64, if it can be had. `helm template` cannot read the Secret. */}}
{{- define "csr-warden.existingCA" -}}
{{- if .Values.join.caBundle -}}
  {{- b64enc .Values.join.caBundle -}}
{{- else -}}
  {{- lookup "v1" "Secret" .Release.Namespace .Values.join.existingSecret | dig "data" "ca.crt" "" -}}
{{- end -}}
{{- end -}}
