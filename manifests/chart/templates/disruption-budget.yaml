{{- /* Where one node holds every replica, a budget would keep that node from ever being drained. A drain passes a DaemonSet by. */ -}}
{{- if and (gt (int .Values.replicas) 1) (ne (include "csr-warden.eligibleNodes" .) "1") (not (include "csr-warden.besideEachApiServer" .)) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "csr-warden.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "csr-warden.selector" . | nindent 6 }}
{{- end }}
