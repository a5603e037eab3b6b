{{- $name := include "csr-warden.name" . -}}
{{- $isHub := include "csr-warden.isHub" . -}}
{{- $joins := include "csr-warden.joins" . -}}
{{- $makesOwnKey := include "csr-warden.makesOwnKey" . -}}
{{- $isGivenKey := and $joins (not $makesOwnKey) -}}
{{- $other := include "csr-warden.otherVolumes" . | fromJson -}}
{{- $isDaemonSet := include "csr-warden.besideEachApiServer" . -}}
apiVersion: apps/v1
kind: {{ empty $isDaemonSet | ternary "Deployment" "DaemonSet" }}
metadata:
  {{- include "csr-warden.metadata" . | nindent 2 }}
spec:
  {{- if not $isDaemonSet }}
  replicas: {{ include "csr-warden.replicas" . }}
  strategy:
    {{- if .Values.strategy }}
    {{- toYaml .Values.strategy | nindent 4 }}
    {{- else if .Values.hostNetwork }}
    {{- /* A node's ports take one pod. With fewer nodes than replicas, any gentler rollout never ends. */}}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "csr-warden.selector" . | nindent 6 }}
  {{- /* An edit of the policy restarts no pod, unless it turns enforcement or joining on or off. */}}
  template:
    metadata:
      labels:
        {{- merge (include "csr-warden.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "csr-warden.pod" . | nindent 6 }}
      {{- if not $isDaemonSet }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "csr-warden.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - {{ include "csr-warden.container" . | indent 10 | trim }}
          {{- with include "csr-warden.env" . }}
          {{- nindent 10 . }}
          {{- end }}
          args:
            {{- if $isHub }}
            - hub
            - --config=/etc/csr-warden/hub.yaml
            {{- else }}
            - run
            - --policy=/etc/csr-warden/policy.yaml
            {{- end }}
            - --listen={{ include "csr-warden.hostPort" (list .Values.listenAddress .Values.ports.http) }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- else if not $isHub }}
            - --leader-elect
            - --lease-namespace={{ .Release.Namespace }}
            {{- end }}
            {{- if $joins }}
            - --webhook-listen={{ include "csr-warden.hostPort" (list .Values.listenAddress .Values.ports.webhook) }}
            {{- end }}
            {{- if and $joins .Values.anyPolicy (not .Values.join.enabled) }}
            - --webhook-if-needed
            {{- end }}
            {{- if $makesOwnKey }}
            - --webhook-configuration={{ $name }}
            - {{ print "--webhook-host=" (include "csr-warden.webhookHost" .) | quote }}
            {{- else if $isGivenKey }}
            - --webhook-cert=/etc/csr-warden-webhook/tls.crt
            - --webhook-key=/etc/csr-warden-webhook/tls.key
            {{- end }}
          ports:
            - {name: http, containerPort: {{ int .Values.ports.http }}}
            {{- if $joins }}
            - {name: webhook, containerPort: {{ int .Values.ports.webhook }}}
            {{- end }}
          {{- if and $joins (not .Values.hostNetwork) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
          {{- /* The Service still sends it Nodes for a moment after its deletion begins. */}}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: policy, mountPath: /etc/csr-warden, readOnly: true}
            {{- if $isGivenKey }}
            - {name: webhook, mountPath: /etc/csr-warden-webhook, readOnly: true}
            {{- end }}
            {{- with $other.mounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: policy
          configMap: {name: {{ $name }}}
        {{- if $isGivenKey }}
        - name: webhook
          secret: {secretName: {{ .Values.join.existingSecret | default (print $name "-issued") | quote }}}
        {{- end }}
        {{- with $other.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
