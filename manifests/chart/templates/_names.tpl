{{/*
Short enough for the longest suffix to fit in 63 characters. A hub may guard the cluster that it runs in, where it
installs objects called csr-warden, so its own are not.
*/}}
{{- define "csr-warden.name" -}}
{{- $name := contains "csr-warden" .Release.Name | ternary .Release.Name (print .Release.Name "-csr-warden") -}}
{{- if and (include "csr-warden.isHub" .) (eq $name "csr-warden") }}{{ $name = "csr-warden-hub" }}{{ end -}}
{{- trunc 52 $name | trimSuffix "-" -}}
{{- end -}}

{{- define "csr-warden.labels" -}}
app.kubernetes.io/name: csr-warden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The component keeps the hooks' pods out of the Service and the disruption budget. */}}
{{- define "csr-warden.selector" -}}
{{ include "csr-warden.labels" . }}
app.kubernetes.io/component: controller
{{- end -}}

{{- define "csr-warden.metadata" -}}
name: {{ include "csr-warden.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "csr-warden.labels" . | nindent 2 }}
{{- end -}}

{{/* Takes a list of a host and a port. */}}
{{- define "csr-warden.hostPort" -}}
{{- printf (contains ":" (first .) | ternary "[%s]:%d" "%s:%d") (first .) (last . | int) -}}
{{- end -}}
