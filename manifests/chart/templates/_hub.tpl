{{/* The release is a hub: it guards the clusters of hub.clusters, and not the one that it runs in. */}}
{{- define "csr-warden.isHub" -}}
{{- if (.Values.hub).clusters }}true{{ end -}}
{{- end -}}

{{/* What the chart needs to know of an entry's policy, as JSON. Takes `root` and `entry`. */}}
{{- define "csr-warden.entryPolicy" -}}
{{- $text := get .root.Values.files .entry.policy -}}
{{- if not $text -}}
  {{- fail (printf "hub.clusters names the policy %s, which is not in `files`: add --set-file 'files.%s=%s'" .entry.policy (replace "." "\\." .entry.policy) .entry.policy) -}}
{{- end -}}
{{- $values := dict "policy" (replace "{cluster}" (.entry.name | default "example") $text) "anyPolicy" false -}}
{{- include "csr-warden.policy" (dict "Values" $values "Files" .root.Files) -}}
{{- end -}}

{{/* What a hub may do in the management cluster, as a JSON list of RBAC rules. */}}
{{- define "csr-warden.hubAccess" -}}
{{- $rules := list -}}
{{- range $entry := .Values.hub.clusters -}}
  {{- $status := dict "namespace" ($entry.namespace | default $.Release.Namespace) "apiGroups" (list "csr-warden.io") -}}
  {{- $rules = concat $rules (list
    (merge (dict "resources" (list "guardedclusters") "verbs" (list "get" "create" "delete")) $status)
    (merge (dict "resources" (list "guardedclusters/status") "verbs" (list "update")) $status)
  ) -}}
  {{- if $entry.namespace -}}
    {{- $rules = append $rules (dict "namespace" $entry.namespace "apiGroups" (list "cluster.x-k8s.io") "resources" (list "clusters") "verbs" (list "list" "watch")) -}}
  {{- end -}}
  {{- if not $entry.kubeconfig -}}
    {{- /* RBAC cannot confine a rule to names with one ending. */ -}}
    {{- $secrets := dict "namespace" $entry.namespace "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get") -}}
    {{- with $entry.name }}{{ $_ := set $secrets "resourceNames" (list (print . "-kubeconfig")) }}{{ end -}}
    {{- $rules = append $rules $secrets -}}
  {{- end -}}
  {{- $policy := include "csr-warden.entryPolicy" (dict "root" $ "entry" $entry) | fromJson -}}
  {{- range include "csr-warden.sourceAccess" (dict "policy" $policy "plurals" $.Values.rbac.plurals) | fromJsonArray -}}
    {{- /* NodeClaims are read in the guarded cluster. */ -}}
    {{- if not (has "karpenter.sh" .apiGroups) -}}
      {{- if $entry.namespace }}{{ $_ := set . "namespace" $entry.namespace }}{{ end -}}
      {{- $rules = append $rules . -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- uniq $rules | toJson -}}
{{- end -}}

{{/* Stops a hub whose values would be passed over. */}}
{{- define "csr-warden.hubCheck" -}}
{{- if .Values.policy -}}
  {{- fail "a hub has no `policy`: put each policy under `files`, and name it in hub.clusters" -}}
{{- end -}}
{{- if .Values.dryRun -}}
  {{- fail "a hub has no `dryRun`: set it on entries of hub.clusters" -}}
{{- end -}}
{{- $admins := (.Values.enforce).admins -}}
{{- if or (kindIs "bool" (.Values.enforce).enabled) (kindIs "bool" .Values.join.enabled) (and $admins (ne (join "," $admins) "system:masters,kubeadm:cluster-admins")) -}}
  {{- fail "`enforce` and `join` do not reach a hub's clusters, where each policy decides as under the defaults: remove them" -}}
{{- end -}}
{{- /* The hub's access to a namespace goes with its last entry, and it could not even report that. */ -}}
{{- if lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "guardedclusters.csr-warden.io" -}}
  {{- $namespaces := list .Release.Namespace -}}
  {{- range .Values.hub.clusters }}{{ $namespaces = append $namespaces .namespace }}{{ end -}}
  {{- range (lookup "csr-warden.io/v1" "GuardedCluster" "" "").items -}}
    {{- $reason := (dig "status" "conditions" (list dict) . | first).reason -}}
    {{- $isAffected := and (dig "status" "writer" "" .) (not (has .metadata.namespace $namespaces)) (not (has $reason (list "Left" "DryRun"))) -}}
    {{- if and $isAffected (lookup "rbac.authorization.k8s.io/v1" "Role" .metadata.namespace (include "csr-warden.name" $)) -}}
      {{- fail (printf "hub.clusters has no entry for the namespace %s any more, which would leave %s enforced with no approver. First run: csr-warden hub leave %s/%s" .metadata.namespace .metadata.name .metadata.namespace .metadata.name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if hasKey .Values.files "hub.yaml" -}}
  {{- fail "files cannot hold hub.yaml: it is made from hub.clusters" -}}
{{- end -}}
{{- end -}}
