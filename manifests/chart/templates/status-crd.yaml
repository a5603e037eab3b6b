{{- $crd := .Files.Get "files/status-crd.yaml" | fromYaml -}}
{{- /* Another release may have it already. It goes with the release, so that no status outlives its controller. */ -}}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name -}}
{{- $owner := dig "metadata" "annotations" dict $live -}}
{{- $isOwn := and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) -}}
{{- if and (not .Values.dryRun) (or (not $live) $isOwn) -}}
{{- $_ := set $crd.metadata "labels" (include "csr-warden.labels" . | fromYaml) -}}
{{ toYaml $crd }}
{{- end }}
