{{- if and (include "csr-warden.policy" . | fromJson).keepsLedger (not (include "csr-warden.isHub" .)) -}}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" -}}
{{- $crd := fromYaml . -}}
{{- /* Another release, such as a dry run beside the real one, may have them already. */ -}}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name -}}
{{- $owner := dig "metadata" "annotations" dict $live -}}
{{- if or (not $live) (and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace)) -}}
{{- /* Deleting a CRD would delete the ledger, and undo every revocation. */ -}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") -}}
{{- $_ := set $crd.metadata "labels" (include "csr-warden.labels" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end -}}
{{- end -}}
{{- end }}
