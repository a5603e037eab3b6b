{{/* What the controller's pod and the release Job's share: where they may run, and with what privilege. */}}
{{- define "csr-warden.pod" -}}
{{- if .Values.hostNetwork -}}
hostNetwork: true
{{ end -}}
dnsPolicy: {{ .Values.dnsPolicy }}
{{- /* A Service named csr-warden would add CSR_WARDEN_* variables, which is where flags are read from. */}}
enableServiceLinks: false
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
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
  {{- if .Values.affinity }}
  {{- toYaml .Values.affinity | nindent 2 }}
  {{- else }}
  {{- /* Whoever controls the node holds the pod's token, and so can approve any node's certificate. */}}
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  {{- end }}
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
  - {key: node.cluster.x-k8s.io/uninitialized, operator: Exists, effect: NoSchedule}
  - {key: csr-warden.io/joining, operator: Exists, effect: NoSchedule}
  {{- if .Values.hostNetwork }}
  {{- /* A node without a CNI stays not ready. Any other pod is better off evicted from it. */}}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  {{- end }}
  {{- with .Values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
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
{{- if or .Values.apiServer.host .Values.extraEnv }}
env:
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
