{{- define "csr-warden.policyText" -}}
{{- if and .Values.policy (kindIs "map" .Values.policy) -}}
  {{- $policy := deepCopy .Values.policy -}}
  {{- include "csr-warden.dropSources" $policy -}}
  {{- print (toYaml $policy) "\n" -}}
{{- else -}}
  {{- .Values.policy | default (.Files.Get "files/starter-policy.yaml") -}}
{{- end -}}
{{- end -}}

{{/*
A later values file takes a source away with false, and swaps its kind by giving the old one null.
Any other null may be a blank that a template left, and is refused.
*/}}
{{- define "csr-warden.dropSources" -}}
{{- range $sources := list .sources .enrich -}}
  {{- if kindIs "map" $sources -}}
    {{- range $name, $source := $sources -}}
      {{- if and (kindIs "bool" $source) (not $source) -}}
        {{- $_ := unset $sources $name -}}
      {{- else if kindIs "map" $source -}}
        {{- range $kind, $settings := $source -}}
          {{- if kindIs "invalid" $settings }}{{ $_ := unset $source $kind }}{{ end -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/*
The ConfigMap's files in base64, as JSON. The empty inventory comes with the starter policy alone: under a
policy that denies, it would turn a forgotten file into a denial for every node.
*/}}
{{- define "csr-warden.files" -}}
{{- $isHub := include "csr-warden.isHub" . -}}
{{- if and (hasKey .Values.files "policy.yaml") (not $isHub) -}}
  {{- fail "files cannot hold policy.yaml: give its text as the value `policy`" -}}
{{- end -}}
{{- /* The schema lets a map through so that this can say why there is one. */ -}}
{{- range $name, $text := .Values.files -}}
  {{- if kindIs "map" $text -}}
    {{- fail (printf "files.%s must be a file's text. Helm splits a name at each dot, so escape them: --set-file 'files.machines\\.yaml=machines.yaml'" $name) -}}
  {{- end -}}
{{- end -}}
{{- $files := deepCopy .Values.files -}}
{{- if $isHub -}}
  {{- $_ := set $files "hub.yaml" (print (dict "version" 1 "clusters" .Values.hub.clusters | toYaml) "\n") -}}
{{- else -}}
  {{- if not (or .Values.policy (hasKey $files "machines.yaml")) -}}
    {{- $_ := set $files "machines.yaml" "machines: []\n" -}}
  {{- end -}}
  {{- $_ := set $files "policy.yaml" (include "csr-warden.policyText" .) -}}
{{- end -}}
{{- if gt (values $files | join "" | len) 1048576 -}}
  {{- fail "the policy and its files exceed the 1 MiB that a ConfigMap holds: mount the inventory with extraVolumes" -}}
{{- end -}}
{{- range $name, $text := $files -}}
  {{- $_ := set $files $name (b64enc $text) -}}
{{- end -}}
{{- toJson $files -}}
{{- end -}}

{{/*
What the chart needs to know of the policy, as JSON:
  signers    the signers' short names
  statesSigners
  denies     whether it denies what it refuses
  sources    [{name, kind, settings}], from `sources` and `enrich`
  setsNodes  whether `join` or a rule's `node` has a setting other than its default
  keepsLedger
  callsBack  whether a rule has its machines called at their addresses
*/}}
{{- define "csr-warden.policy" -}}
{{- /* Helm's reader takes no control character, even in a comment. */ -}}
{{- $text := regexReplaceAll `[\x7f-\x9f\x{2028}\x{2029}\x{fffd}-\x{ffff}]` (include "csr-warden.policyText" .) "_" -}}
{{- $policy := fromYaml $text -}}
{{- if contains "yaml: " ($policy.Error | default "" | toString) -}}
  {{- fail (printf "policy: Helm cannot read it (%s). If `csr-warden validate` takes it, put each value with a : or ? inside brackets or braces in quotes, as in [\"::/0\"] or {name: \"dogs?\"}" $policy.Error) -}}
{{- end -}}
{{- if or (hasKey $policy "Error") (not (kindIs "map" $policy.sources)) -}}
  {{- fail (printf "`policy` must be a policy's text, as --set-file policy=policy.yaml gives it, or a policy as a map: %s" ($policy.Error | default "it has no sources")) -}}
{{- end -}}
{{- /* Helm reads YAML 1.1, where y and on are both true, and 1 and 01 both a number. A prefix keeps them apart. */ -}}
{{- $apart := regexReplaceAll `(?im)(^|[\s{,])((?:y|yes|on|true|n|no|off|false|[-+.]?\d[-+.\w]*)[ \t]*:)` $text "${1}x${2}" | fromYaml -}}
{{- range $section := list "sources" "enrich" -}}
  {{- if gt (get $apart $section | default dict | len) (get $policy $section | default dict | len) -}}
    {{- fail (printf "policy: put the names under `%s` in quotes: Helm reads two of them, such as y and on, as one name, and would grant access for only one source" $section) -}}
  {{- end -}}
{{- end -}}
{{- $sources := list -}}
{{- range $section := list $policy.sources ($policy.enrich | default dict) -}}
  {{- range $name, $source := $section -}}
    {{- if not (kindIs "map" $source) -}}
      {{- fail (printf "policy: source %s must name a kind, as in {file: {path: machines.yaml}}. A values file takes a source away with `%s: false`" $name $name) -}}
    {{- end -}}
    {{- range $kind, $settings := $source -}}
      {{- $sources = append $sources (dict "name" $name "kind" $kind "settings" ($settings | default dict)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $setsNodes := $policy.join | default dict | values | compact -}}
{{- $callsBack := false -}}
{{- range $policy.rules -}}
  {{- $callsBack = or $callsBack (hasKey (.client | default dict) "callback") -}}
  {{- $setsNodes = or $setsNodes (.node | default dict | values | compact) -}}
{{- end -}}
{{- $signers := .Values.anyPolicy | default false | ternary (list "serving" "client") ($policy.signers | default (list "serving")) -}}
{{- dict "signers" $signers "statesSigners" (not (empty $policy.signers)) "denies" (ne (toString $policy.onRefusal) "leavePending") "sources" $sources "setsNodes" (not (empty $setsNodes)) "keepsLedger" (ne (toString $policy.ledger) "false") "callsBack" (or $callsBack .Values.anyPolicy | empty | not) | toJson -}}
{{- end -}}

{{/* The full names of the policy's signers, as a JSON list. */}}
{{- define "csr-warden.signerNames" -}}
{{- $names := dict "serving" "kubernetes.io/kubelet-serving" "client" "kubernetes.io/kube-apiserver-client-kubelet" -}}
{{- $signers := list -}}
{{- range (include "csr-warden.policy" . | fromJson).signers -}}
  {{- $signers = get $names (toString .) | required (printf "policy: signer %v is neither serving nor client" .) | append $signers -}}
{{- end -}}
{{- toJson $signers -}}
{{- end -}}

{{/* Stops a release whose pods would start and then be unable to do what the policy says. */}}
{{- define "csr-warden.check" -}}
{{- $policy := include "csr-warden.policy" . | fromJson -}}
{{- $files := include "csr-warden.files" . | fromJson -}}
{{- range $policy.sources -}}
  {{- $path := .settings.path | default "" | toString | clean -}}
  {{- if and (eq .kind "file") (not (isAbs $path)) (not (hasKey $files $path)) -}}
    {{- $fix := printf "add --set-file 'files.%s=%s'" (base $path | replace "." "\\.") $path -}}
    {{- if contains "/" $path -}}
      {{- $fix = printf "a ConfigMap has no folders, so change the path to %s, and %s" (base $path) $fix -}}
    {{- end -}}
    {{- fail (printf "policy: source %s reads %s, which is not in `files`: %s" .name $path $fix) -}}
  {{- end -}}
{{- end -}}
{{- if and .Values.join.existingSecret .Values.join.certManager -}}
  {{- fail "join.existingSecret and join.certManager each give the webhook a certificate: set one" -}}
{{- end -}}
{{- if .Values.join.existingSecret -}}
  {{- if lookup "v1" "Secret" .Release.Namespace .Values.join.existingSecret | dig "metadata" "annotations" "csr-warden.io/host" "" -}}
    {{- fail "join.existingSecret names a Secret that this chart made, and that this upgrade would delete: set join.existingSecret=\"\", and the controller makes its own key" -}}
  {{- end -}}
{{- end -}}
{{- if and .Values.join.caBundle (not .Values.join.existingSecret) -}}
  {{- fail "join.caBundle is the CA of join.existingSecret, which is not set" -}}
{{- end -}}
{{- if and .Values.join.webhookHost (not .Values.hostNetwork) -}}
  {{- fail "join.webhookHost needs hostNetwork=true: without it nothing listens on a node's address" -}}
{{- end -}}
{{- end -}}
