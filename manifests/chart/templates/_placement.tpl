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

{{/* Sets .nodes and .controlPlane, so that the Nodes are listed once. A render that cannot look sees none. */}}
{{- define "csr-warden.listNodes" -}}
{{- if not (hasKey . "nodes") -}}
  {{- $nodes := (lookup "v1" "Node" "" "").items | default list -}}
  {{- $controlPlane := list -}}
  {{- range $nodes -}}
    {{- $labels := .metadata.labels | default dict -}}
    {{- if or (hasKey $labels "node-role.kubernetes.io/control-plane") (hasKey $labels "node-role.kubernetes.io/master") -}}
      {{- $controlPlane = append $controlPlane . -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set (set . "nodes" $nodes) "controlPlane" $controlPlane -}}
{{- end -}}
{{- end -}}

{{/* Not empty when controlPlaneOnly is on. A render that sees no Node cannot tell, and takes the safe side. */}}
{{- define "csr-warden.controlPlaneOnly" -}}
{{- $isOn := .Values.controlPlaneOnly -}}
{{- if kindIs "invalid" $isOn -}}
  {{- include "csr-warden.listNodes" . -}}
  {{- $isOn = or (empty .nodes) (not (empty .controlPlane)) -}}
  {{- $oneFits := empty .controlPlane -}}
  {{- range $node := .controlPlane -}}
    {{- $fits := true -}}
    {{- range $key, $value := $.Values.nodeSelector -}}
      {{- $fits = and $fits (hasKey $node.metadata.labels $key) (eq (get $node.metadata.labels $key) $value) -}}
    {{- end -}}
    {{- $oneFits = or $oneFits $fits -}}
  {{- end -}}
  {{- if not $oneFits -}}
    {{- fail "nodeSelector fits no control-plane node, and the pods run only on those. To trust the nodes that it does fit with every node's identity, add controlPlaneOnly: false" -}}
  {{- end -}}
{{- end -}}
{{- if $isOn }}true{{ end -}}
{{- end -}}

{{/* Not empty when the pods can run nowhere else. */}}
{{- define "csr-warden.onControlPlane" -}}
{{- or (include "csr-warden.valuesAskForControlPlane" .) (include "csr-warden.controlPlaneOnly" .) -}}
{{- end -}}

{{/* How many nodes the pods can run on. A render that cannot look sees none. */}}
{{- define "csr-warden.eligibleNodes" -}}
{{- include "csr-warden.listNodes" . -}}
{{- empty (include "csr-warden.onControlPlane" .) | ternary .nodes .controlPlane | len -}}
{{- end -}}

{{/* The labels that control-plane nodes have, as JSON. The API server warns of the older one, so it is named only if needed. */}}
{{- define "csr-warden.controlPlaneLabels" -}}
{{- include "csr-warden.listNodes" . -}}
{{- $needsOlder := empty .controlPlane -}}
{{- range .controlPlane -}}
  {{- $needsOlder = or $needsOlder (not (hasKey .metadata.labels "node-role.kubernetes.io/control-plane")) -}}
{{- end -}}
{{- list "node-role.kubernetes.io/control-plane" ($needsOlder | ternary "node-role.kubernetes.io/master" "") | compact | toJson -}}
{{- end -}}

{{- define "csr-warden.affinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy -}}
{{- if and (not (include "csr-warden.valuesAskForControlPlane" .)) (include "csr-warden.controlPlaneOnly" .) -}}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
  {{- $terms := list -}}
  {{- range $term := dig "nodeAffinity" $required "nodeSelectorTerms" list $affinity | default (list dict) -}}
    {{- range include "csr-warden.controlPlaneLabels" $ | fromJsonArray -}}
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

{{/* Not empty when each API server calls the webhook on its own machine, so that each control-plane node needs a pod. */}}
{{- define "csr-warden.besideEachApiServer" -}}
{{- if and (regexMatch `^(127\.[0-9.]+|::1|localhost)$` .Values.join.webhookHost) (include "csr-warden.onControlPlane" .) (gt (int .Values.replicas) 0) }}true{{ end -}}
{{- end -}}

{{/* Under hostNetwork a node's ports take one pod. One more would stay Pending, and Helm and Flux would wait for it. */}}
{{- define "csr-warden.replicas" -}}
{{- $room := include "csr-warden.eligibleNodes" . | int -}}
{{- and .Values.hostNetwork (gt $room 0) | ternary (min $room (int .Values.replicas)) (int .Values.replicas) -}}
{{- end -}}
