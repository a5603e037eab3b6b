{{/* Where the pods run. Whoever controls a replica's node holds its token, and so can approve any node's certificate. */}}

{{/* Not empty when nodeSelector or affinity holds the pods to control-plane nodes, whose label no kubelet can give itself. */}}
{{- define "csr-warden.valuesAskForControlPlane" -}}
{{- $roles := list "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/master" -}}
{{- $terms := dig "nodeAffinity" "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" list (.Values.affinity | default dict) -}}
{{- /* A node need fit only one term, so each must ask for the label. */ -}}
{{- $held := not (empty $terms) -}}
{{- range $terms -}}
  {{- $asks := false -}}
  {{- range .matchExpressions -}}
    {{- $asks = or $asks (and (has .key $roles) (has .operator (list "Exists" "In"))) -}}
  {{- end -}}
  {{- $held = and $held $asks -}}
{{- end -}}
{{- range $roles -}}
  {{- $held = or $held (kindIs "string" (index ($.Values.nodeSelector | default dict) .)) -}}
{{- end -}}
{{- if $held }}true{{ end -}}
{{- end -}}

{{/* Not empty when controlPlaneOnly is on. A render that sees no Node cannot tell, and takes the safe side. */}}
{{- define "csr-warden.controlPlaneOnly" -}}
{{- if not (hasKey . "isControlPlaneOnly") -}}
  {{- $isOn := .Values.controlPlaneOnly -}}
  {{- if kindIs "invalid" $isOn -}}
    {{- $nodes := (lookup "v1" "Node" "" "").items -}}
    {{- $isOn = empty $nodes -}}
    {{- $oneFits := $isOn -}}
    {{- range $nodes -}}
      {{- $labels := .metadata.labels | default dict -}}
      {{- if or (hasKey $labels "node-role.kubernetes.io/control-plane") (hasKey $labels "node-role.kubernetes.io/master") -}}
        {{- $isOn = true -}}
        {{- $fits := true -}}
        {{- range $key, $value := $.Values.nodeSelector -}}
          {{- $fits = and $fits (hasKey $labels $key) (eq (get $labels $key) $value) -}}
        {{- end -}}
        {{- $oneFits = or $oneFits $fits -}}
      {{- end -}}
    {{- end -}}
    {{- if and $isOn (not $oneFits) -}}
      {{- fail "nodeSelector fits no control-plane node, and the pods run only on those. To trust the nodes that it does fit with every node's identity, add controlPlaneOnly: false" -}}
    {{- end -}}
  {{- end -}}
  {{- /* Kept, so that the Nodes are listed once. */ -}}
  {{- $_ := set . "isControlPlaneOnly" $isOn -}}
{{- end -}}
{{- if .isControlPlaneOnly }}true{{ end -}}
{{- end -}}

{{/* Not empty when the pods can run nowhere else. */}}
{{- define "csr-warden.onControlPlane" -}}
{{- or (include "csr-warden.valuesAskForControlPlane" .) (include "csr-warden.controlPlaneOnly" .) -}}
{{- end -}}

{{- define "csr-warden.affinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy -}}
{{- if and (not (include "csr-warden.valuesAskForControlPlane" .)) (include "csr-warden.controlPlaneOnly" .) -}}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
  {{- $terms := list -}}
  {{- range $term := dig "nodeAffinity" $required "nodeSelectorTerms" list $affinity | default (list dict) -}}
    {{- range list "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/master" -}}
      {{- $expressions := append ($term.matchExpressions | default list) (dict "key" . "operator" "Exists") -}}
      {{- $terms = append $terms (set (deepCopy $term) "matchExpressions" $expressions) -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set $affinity "nodeAffinity" (set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms)) -}}
{{- else if not $affinity -}}
  {{- $role := dict "key" "node-role.kubernetes.io/control-plane" "operator" "Exists" -}}
  {{- $preference := dict "weight" 100 "preference" (dict "matchExpressions" (list $role)) -}}
  {{- $affinity = dict "nodeAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $preference)) -}}
{{- end -}}
{{- toYaml $affinity -}}
{{- end -}}
