{{- define "csr-warden.policyText" -}}
{{- .Values.policy | default (.Files.Get "files/starter-policy.yaml") -}}
{{- end -}}

{{/*
The ConfigMap's data, as JSON. The empty inventory comes with the starter policy alone: under a policy
that denies, it would turn a forgotten file into a denial for every node.
*/}}
{{- define "csr-warden.files" -}}
{{- if hasKey .Values.files "policy.yaml" -}}
  {{- fail "files cannot hold policy.yaml: give its text as the value `policy`" -}}
{{- end -}}
{{- $files := deepCopy .Values.files -}}
{{- if not (or .Values.policy (hasKey $files "machines.yaml")) -}}
  {{- $_ := set $files "machines.yaml" "machines: []\n" -}}
{{- end -}}
{{- $_ := set $files "policy.yaml" (include "csr-warden.policyText" .) -}}
{{- if gt (values $files | join "" | len) 1048576 -}}
  {{- fail "the policy and its files exceed the 1 MiB that a ConfigMap holds: mount the inventory with extraVolumes" -}}
{{- end -}}
{{- toJson $files -}}
{{- end -}}

{{/*
What the chart needs to know of the policy, as JSON:
  signers    the signers' short names
  sources    [{name, kind, settings}], from `sources` and `enrich`
  setsNodes  whether `join` or a rule's `node` has a setting other than its default
*/}}
{{- define "csr-warden.policy" -}}
{{- $policy := include "csr-warden.policyText" . | fromYaml -}}
{{- if or (hasKey $policy "Error") (not (kindIs "map" $policy.sources)) -}}
  {{- fail (printf "`policy` must be a policy's text, as --set-file policy=policy.yaml gives it: %s" ($policy.Error | default "it has no sources")) -}}
{{- end -}}
{{- $sources := list -}}
{{- range $section := list $policy.sources ($policy.enrich | default dict) -}}
  {{- range $name, $source := $section -}}
    {{- if not (kindIs "map" $source) -}}
      {{- fail (printf "policy: source %s must name a kind, as in {file: {path: machines.yaml}}" $name) -}}
    {{- end -}}
    {{- range $kind, $settings := $source -}}
      {{- $sources = append $sources (dict "name" $name "kind" $kind "settings" ($settings | default dict)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $setsNodes := $policy.join | default dict | values | compact -}}
{{- range $policy.rules -}}
  {{- $setsNodes = or $setsNodes (.node | default dict | values | compact) -}}
{{- end -}}
{{- dict "signers" ($policy.signers | default (list "serving")) "sources" $sources "setsNodes" (not (empty $setsNodes)) | toJson -}}
{{- end -}}

{{/* Stops a release whose pods would start and then be unable to do what the policy says. */}}
{{- define "csr-warden.check" -}}
{{- $policy := include "csr-warden.policy" . | fromJson -}}
{{- $files := include "csr-warden.files" . | fromJson -}}
{{- range $policy.sources -}}
  {{- $path := .settings.path | default "" | toString | clean -}}
  {{- if and (eq .kind "file") (not (isAbs $path)) (not (hasKey $files $path)) -}}
    {{- fail (printf "policy: source %s reads %s, which is not in `files`: add --set-file 'files.%s=%s' (a name in `files` has no folder)" .name $path (base $path | replace "." "\\.") $path) -}}
  {{- end -}}
{{- end -}}
{{- if and $policy.setsNodes (not .Values.join.enabled) (not .Values.dryRun) -}}
  {{- fail "the policy has `node` or `join` settings, which need write access to Nodes: set join.enabled=true, or take them out" -}}
{{- end -}}
{{- if and .Values.join.webhookHost (not .Values.hostNetwork) -}}
  {{- fail "join.webhookHost needs hostNetwork=true: without it nothing listens on a node's address" -}}
{{- end -}}
{{- end -}}
