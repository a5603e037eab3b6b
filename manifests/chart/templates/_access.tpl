{{/* The API group and resource that a `resource` source reads, as JSON. Takes the source and `plurals`. */}}
{{- define "csr-warden.customResource" -}}
{{- $apiVersion := .source.settings.apiVersion | toString -}}
{{- $kind := .source.settings.kind | toString -}}
{{- if not (and (regexMatch "^([a-z0-9.-]+/)?[a-z0-9]+$" $apiVersion) (regexMatch "^[A-Za-z][A-Za-z0-9-]*$" $kind)) -}}
  {{- fail (printf "policy: source %s needs an apiVersion and a kind, such as example.com/v1 and Server" .source.name) -}}
{{- end -}}
{{- $group := contains "/" $apiVersion | ternary (dir $apiVersion) "" -}}
{{- $plural := print (lower $kind) "s" -}}
{{- $plural = regexReplaceAll "(s|x|z|ch|sh)s$" $plural "${1}es" -}}
{{- $plural = regexReplaceAll "([^aeiou])ys$" $plural "${1}ies" -}}
{{- $plural = get .plurals $kind | default $plural -}}
{{- if and (eq $group "") (eq $plural "secrets") -}}
  {{- fail (printf "policy: source %s reads Secrets, to which this chart never grants access" .source.name) -}}
{{- end -}}
{{- list $group $plural | toJson -}}
{{- end -}}

{{/* What it takes to read a policy's sources, as a JSON list of RBAC rules. Takes `policy` and `plurals`. */}}
{{- define "csr-warden.sourceAccess" -}}
{{- $policy := .policy -}}
{{- $read := list "list" "watch" -}}
{{- $rules := list -}}
{{- $presets := dict
  "clusterApi" (list "cluster.x-k8s.io" "machines")
  "openshift" (list "machine.openshift.io" "machines")
  "metal3" (list "metal3.io" "baremetalhosts")
  "hetznerBareMetal" (list "infrastructure.cluster.x-k8s.io" "hetznerbaremetalmachines")
  "hetznerHosts" (list "infrastructure.cluster.x-k8s.io" "hetznerbaremetalhosts")
  "karpenter" (list "karpenter.sh" "nodeclaims")
-}}
{{- range $policy.sources -}}
  {{- /* A source with a kubeconfig brings its own credentials. */ -}}
  {{- if and (or (hasKey $presets .kind) (eq .kind "resource")) (not .settings.kubeconfig) -}}
    {{- $target := get $presets .kind -}}
    {{- if not $target -}}
      {{- $target = include "csr-warden.customResource" (dict "source" . "plurals" $.plurals) | fromJsonArray -}}
    {{- end -}}
    {{- $rule := dict "apiGroups" (list (first $target)) "resources" (list (last $target)) "verbs" $read -}}
    {{- /* NodeClaims belong to no namespace. */ -}}
    {{- if and (not (kindIs "invalid" .settings.namespace)) (ne .kind "karpenter") -}}
      {{- if not (kindIs "string" .settings.namespace) -}}
        {{- fail (printf "policy: put the namespace of source %s in quotes: Helm reads it as %v" .name .settings.namespace) -}}
      {{- end -}}
      {{- $_ := set $rule "namespace" .settings.namespace -}}
    {{- end -}}
    {{- $rules = append $rules $rule -}}
    {{- /* Each Machine's token is there. They hold other secrets too, so a policy that decides no join reads none. */ -}}
    {{- if and (eq .kind "clusterApi") (has "client" $policy.signers) (ne (toString .settings.tokens) "false") -}}
      {{- $rules = append $rules (merge (dict "apiGroups" (list "bootstrap.cluster.x-k8s.io") "resources" (list "kubeadmconfigs")) $rule) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $rules -}}
{{- end -}}

{{/* What it takes to judge the Nodes, as a JSON list of RBAC rules. A `namespace` confines a rule. */}}
{{- define "csr-warden.evidence" -}}
{{- $policy := include "csr-warden.policy" . | fromJson -}}
{{- $read := list "list" "watch" -}}
{{- $core := list "" -}}
{{- /* The last two without `enforce` too, to report an admission policy that was left behind. */ -}}
{{- $rules := list
  (dict "apiGroups" $core "resources" (list "nodes") "verbs" $read)
  (dict "namespace" "default" "apiGroups" $core "resources" (list "services") "resourceNames" (list "kubernetes") "verbs" $read)
  (dict "namespace" "default" "apiGroups" (list "discovery.k8s.io") "resources" (list "endpointslices") "resourceNames" (list "kubernetes") "verbs" $read)
  (dict "namespace" "kube-public" "apiGroups" $core "resources" (list "configmaps") "resourceNames" (list "cluster-info") "verbs" $read)
  (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "validatingadmissionpolicies" "validatingadmissionpolicybindings") "verbs" $read)
  (dict "namespace" .Release.Namespace "apiGroups" $core "resources" (list "serviceaccounts") "resourceNames" (list (include "csr-warden.name" .)) "verbs" $read)
-}}
{{- $rules = concat $rules (include "csr-warden.sourceAccess" (dict "policy" $policy "plurals" .Values.rbac.plurals) | fromJsonArray) -}}
{{- uniq $rules | toJson -}}
{{- end -}}

{{/* Everything that the controller may do, in the same form. */}}
{{- define "csr-warden.access" -}}
{{- $policy := include "csr-warden.policy" . | fromJson -}}
{{- $own := list (include "csr-warden.name" .) -}}
{{- $core := list "" -}}
{{- $certificates := list "certificates.k8s.io" -}}
{{- $rules := prepend (include "csr-warden.evidence" . | fromJsonArray)
  (dict "apiGroups" $certificates "resources" (list "certificatesigningrequests") "verbs" (list "get" "list" "watch"))
-}}

{{- /* To find the bindings by which Kubernetes approves any token's request. */ -}}
{{- if or (has "client" $policy.signers) (not $policy.statesSigners) -}}
  {{- $rules = append $rules (dict "apiGroups" (list "rbac.authorization.k8s.io") "resources" (list "clusterroles" "clusterrolebindings") "verbs" (list "list" "watch")) -}}
{{- end -}}

{{- /* To see a Service that would take the call to a machine. */ -}}
{{- if $policy.callsBack -}}
  {{- $rules = append $rules (dict "apiGroups" $core "resources" (list "services") "verbs" (list "list" "watch")) -}}
{{- end -}}

{{- if not .Values.dryRun -}}
  {{- $signers := include "csr-warden.signerNames" . | fromJsonArray -}}
  {{- $leases := list "coordination.k8s.io" -}}
  {{- /* RBAC cannot confine `create` to a name. */ -}}
  {{- $rules = concat $rules (list
    (dict "apiGroups" $certificates "resources" (list "certificatesigningrequests/approval") "verbs" (list "update"))
    (dict "apiGroups" $certificates "resources" (list "signers") "resourceNames" $signers "verbs" (list "approve"))
    (dict "namespace" "default" "apiGroups" $core "resources" (list "events") "verbs" (list "create"))
    (dict "namespace" .Release.Namespace "apiGroups" $leases "resources" (list "leases") "verbs" (list "create"))
    (dict "namespace" .Release.Namespace "apiGroups" $leases "resources" (list "leases") "resourceNames" (list "csr-warden") "verbs" (list "get" "update"))
    (dict "namespace" .Release.Namespace "apiGroups" (list "csr-warden.io") "resources" (list "guardedclusters") "verbs" (list "get" "create"))
    (dict "namespace" .Release.Namespace "apiGroups" (list "csr-warden.io") "resources" (list "guardedclusters/status") "verbs" (list "update"))
  ) -}}
{{- end -}}
{{- /* Under `ledger: false` too, since a revocation from before stays in force. */ -}}
{{- $ours := list "csr-warden.io" -}}
{{- $rules = concat $rules (list
  (dict "apiGroups" $ours "resources" (list "nodeidentities") "verbs" (.Values.dryRun | ternary (list "get" "list" "watch") (list "get" "list" "watch" "create" "update" "delete")))
  (dict "namespace" .Release.Namespace "apiGroups" $ours "resources" (list "revocationsets") "verbs" (.Values.dryRun | ternary (list "get") (list "get" "create" "update")))
) -}}
{{- /* It notes on its account that it is ready, and what to enforce. */ -}}
{{- if include "csr-warden.enforces" . -}}
  {{- $rules = append $rules (dict "namespace" .Release.Namespace "apiGroups" $core "resources" (list "serviceaccounts") "resourceNames" $own "verbs" (list "patch")) -}}
{{- end -}}
{{- if include "csr-warden.joins" . -}}
  {{- $rules = append $rules (dict "apiGroups" $core "resources" (list "nodes") "verbs" (list "patch")) -}}
{{- end -}}
{{- if include "csr-warden.makesOwnKey" . -}}
  {{- $rules = append $rules (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "mutatingwebhookconfigurations") "resourceNames" $own "verbs" (list "list" "watch" "patch")) -}}
{{- end -}}
{{- toJson $rules -}}
{{- end -}}

{{/* Roles and their bindings for a service account. Takes the account's `metadata`, and `rules` as JSON. */}}
{{- define "csr-warden.roles" -}}
{{- $account := .metadata -}}
{{- $byNamespace := dict -}}
{{- range fromJsonArray .rules -}}
  {{- $namespace := .namespace | default "" -}}
  {{- $_ := omit . "namespace" | append (get $byNamespace $namespace | default list) | set $byNamespace $namespace -}}
{{- end -}}
{{- range $namespace, $rules := $byNamespace }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := omit $account "namespace" }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $account.name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account.name }}
    namespace: {{ $account.namespace | quote }}
{{- end }}
{{- end -}}
