{{- include "csr-warden.check" . -}}
apiVersion: v1
kind: ConfigMap
{{- /* The data is not last: Helm trims each document, which would cut the final line breaks off a file. */}}
{{ dict "data" (include "csr-warden.files" . | fromJson) "metadata" (include "csr-warden.metadata" . | fromYaml) | toYaml }}
