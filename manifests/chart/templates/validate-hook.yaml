{{- /*
Has the release's own image read the policy and its files before anything changes and, before enforcement begins,
judge the Nodes. Argo CD runs it as a PreSync hook. Only a revision that enforces has it run before a rollback, since
the way out of enforcement must work when no pod can start.
*/ -}}
{{- if and (dig "validatePolicy" true .Values.AsMap) (or .Values.policy .Values.files) -}}
{{- $name := print (include "csr-warden.name" .) "-validate" -}}
{{- $enforces := include "csr-warden.enforces" . -}}
{{- $isHub := include "csr-warden.isHub" . -}}
{{- $hooks := print "pre-install,pre-upgrade" (empty $enforces | ternary "" ",pre-rollback") -}}
{{- $annotations := dict "helm.sh/hook" $hooks "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
{{- $metadata := merge (dict "name" $name "annotations" $annotations) (include "csr-warden.metadata" . | fromYaml) -}}

{{- /* Only the volumes that hold a machine file: the others may not exist yet. */ -}}
{{- $mounts := list (dict "name" "policy" "mountPath" "/etc/csr-warden" "readOnly" true) -}}
{{- $volumes := list (dict "name" "policy" "configMap" (dict "name" $name)) -}}
{{- $other := include "csr-warden.otherVolumes" . | fromJson -}}
{{- range $source := (include "csr-warden.policy" . | fromJson).sources -}}
  {{- $path := .settings.path | default "" | toString -}}
  {{- $path = isAbs $path | ternary $path (print "/etc/csr-warden/" $path) | clean -}}
  {{- range $mount := $other.mounts -}}
    {{- if and (eq $source.kind "file") (hasPrefix (print (clean .mountPath) "/") (print $path "/")) -}}
      {{- $mounts = append $mounts $mount -}}
      {{- range $other.volumes -}}
        {{- if eq .name $mount.name }}{{ $volumes = append $volumes . }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- /*
To judge the Nodes it asks every source, so it needs all that the pods have. Other approvers must not be shut out for
pods that cannot start either, and a volume is fetched only if it is mounted. A hub's policies may name any volume.
*/ -}}
{{- if or $enforces $isHub -}}
  {{- $mounts = concat $mounts ($other.mounts | default list) -}}
  {{- $volumes = concat $volumes ($other.volumes | default list) -}}
  {{- if and (include "csr-warden.joins" .) .Values.join.existingSecret -}}
    {{- $volumes = append $volumes (dict "name" "webhook" "secret" (dict "secretName" .Values.join.existingSecret)) -}}
    {{- $mounts = append $mounts (dict "name" "webhook" "mountPath" "/etc/csr-warden-webhook" "readOnly" true) -}}
  {{- end -}}
{{- end -}}
{{ include "csr-warden.configMap" (dict "root" . "metadata" $metadata) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- merge (deepCopy $metadata) (dict "annotations" (empty $enforces | ternary dict .Values.serviceAccount.annotations)) | toYaml | nindent 2 }}
{{- if $enforces }}
{{- include "csr-warden.roles" (dict "metadata" $metadata "rules" (include "csr-warden.evidence" .)) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- merge (dict "annotations" (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-failed")) $metadata | toYaml | nindent 2 }}
spec:
  backoffLimit: 0
  {{- /* Argo CD would wait for ever on a pod that cannot start. */}}
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/component" "validate") $metadata.labels .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ not (empty $enforces) }}
      restartPolicy: Never
      {{- include "csr-warden.hookPod" . | nindent 6 }}
      containers:
        - {{ include "csr-warden.container" . | indent 10 | trim }}
          {{- if $enforces }}
          {{- include "csr-warden.env" . | nindent 10 }}
          args: [validate, /etc/csr-warden/policy.yaml, --before-enforcing]
          {{- else }}
          args: [validate, /etc/csr-warden/{{ empty $isHub | ternary "policy" "hub" }}.yaml]
          {{- end }}
          volumeMounts:
            {{- uniq $mounts | toYaml | nindent 12 }}
      volumes:
        {{- uniq $volumes | toYaml | nindent 8 }}
{{- end }}
