{{- $name := include "csr-warden.name" . -}}
{{- $metadata := include "csr-warden.metadata" . | fromYaml -}}
{{- $_ := merge $metadata.labels .Values.monitoring.labels -}}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "csr-warden.labels" . | nindent 6 }}
  endpoints:
    {{- if include "csr-warden.isHub" . }}
    {{- /* A target's own label `cluster` must not displace the guarded cluster's. */}}
    - {port: http, path: /metrics, interval: 30s, honorLabels: true}
    {{- else }}
    - {port: http, path: /metrics, interval: 30s}
    {{- end }}
{{- end }}

{{- if .Values.monitoring.alerts }}
{{- /* The operator names a job after its Service. Each release's alerts look at that release alone. */}}
{{- $alerts := .Files.Get "files/alerts.yaml" | replace `job="csr-warden"` (printf "job=%q" $name) }}
{{- with .Chart.Home }}
  {{- $alerts = replace "runbook: docs/" (printf "runbook_url: %s/blob/v%s/docs/" . $.Chart.AppVersion) $alerts }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- $alerts | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "name" (print $name "-dashboard") "labels" (dict "grafana_dashboard" "1")) $metadata | toYaml | nindent 2 }}
data:
  csr-warden.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
