{{/*
What the controller's pod and the hooks' share: where they may run, and with what privilege. The priority class is
the controller's alone, since a hook runs before or after the quota that GKE wants for it.
*/}}
{{- define "csr-warden.pod" -}}
{{- if .Values.hostNetwork -}}
hostNetwork: true
{{ end -}}
dnsPolicy: {{ .Values.dnsPolicy }}
{{- /* A Service named csr-warden would add CSR_WARDEN_* variables, which is where flags are read from. */}}
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- /* The user comes from the image, so that OpenShift can assign another. */}}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 2 }}
affinity:
  {{- include "csr-warden.affinity" . | nindent 2 }}
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
  - {key: node.cluster.x-k8s.io/uninitialized, operator: Exists, effect: NoSchedule}
  {{- /* Anywhere else, this taint may mark a node that the policy refuses. */}}
  {{- if include "csr-warden.onControlPlane" . }}
  - {key: csr-warden.io/joining, operator: Exists, effect: NoSchedule}
  {{- end }}
  {{- if .Values.hostNetwork }}
  {{- /* A node without a CNI stays not ready. Any other pod is better off evicted from it. */}}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  {{- end }}
  {{- with .Values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* A hook lasts seconds, so it may run on a cordoned node. The tolerations are the last key of the above. */}}
{{- define "csr-warden.hookPod" -}}
{{- include "csr-warden.pod" . }}
  - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
{{- end -}}

{{- define "csr-warden.container" -}}
{{- $image := .Values.image -}}
name: csr-warden
{{- if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- /* `kubectl logs` needs the serving certificate that this pod may have failed to approve. */}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end -}}

{{/* For a container that calls the API server. */}}
{{- define "csr-warden.env" -}}
{{- /* Under anyPolicy, it is for the policy to say whether anything is enforced. */ -}}
{{- $enforces := and (include "csr-warden.enforces" .) (or (not .Values.anyPolicy) (.Values.enforce).enabled) -}}
{{- if or $enforces .Values.apiServer.host .Values.extraEnv -}}
env:
  {{- /* Not a flag, so that `audit` under `kubectl exec` has it too. */}}
  {{- if $enforces }}
  - name: CSR_WARDEN_EXPECT_ENFORCEMENT
    value: "true"
  {{- end }}
  {{- if .Values.apiServer.host }}
  - name: KUBERNETES_SERVICE_HOST
    value: {{ quote .Values.apiServer.host }}
  - name: KUBERNETES_SERVICE_PORT
    value: {{ int .Values.apiServer.port | quote }}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* The `mounts` and `volumes` of secretMounts, extraVolumeMounts and extraVolumes, as JSON. */}}
{{- define "csr-warden.otherVolumes" -}}
{{- $mounts := list -}}
{{- $volumes := list -}}
{{- range $index, $mount := .Values.secretMounts -}}
  {{- $name := print "secret-" $index -}}
  {{- $mounts = append $mounts (dict "name" $name "mountPath" .mountPath "readOnly" true) -}}
  {{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" .secretName)) -}}
{{- end -}}
{{- dict "mounts" (concat $mounts (.Values.extraVolumeMounts | default list)) "volumes" (concat $volumes (.Values.extraVolumes | default list)) | toJson -}}
{{- end -}}
