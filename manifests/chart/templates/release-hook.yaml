{{- /*
Lifts the join taint from every Node once the webhook is gone: after an uninstall, and after the upgrade
that turns joining off. By then the controller's access is gone too, so the Job brings its own. A render that cannot
look may be Argo CD's, which up to 3.3 never finishes a deletion whose hook has a ClusterRole.
*/ -}}
{{- $hook := "" -}}
{{- if include "csr-warden.joins" . -}}
  {{- if include "csr-warden.canLook" . }}{{ $hook = "post-delete" }}{{ end -}}
{{- else if and .Release.IsUpgrade (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" (include "csr-warden.name" .)) -}}
  {{- /* If this upgrade fails, an uninstall runs its hooks and not those of the revision that joins. */ -}}
  {{- $hook = "post-upgrade,post-delete" -}}
{{- end -}}
{{- if $hook -}}
{{- $name := print (include "csr-warden.name" .) "-release" -}}
{{- $annotations := dict "helm.sh/hook" $hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
{{- $clusterWide := dict "name" $name "labels" (include "csr-warden.labels" . | fromYaml) "annotations" $annotations -}}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $clusterWide -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $namespaced | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $clusterWide | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $clusterWide | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- merge (dict "annotations" (dict "helm.sh/hook-weight" "1")) $namespaced | toYaml | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "csr-warden.labels" . | nindent 8 }}
        app.kubernetes.io/component: release
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "csr-warden.hookPod" . | nindent 6 }}
      containers:
        - {{ include "csr-warden.container" . | indent 10 | trim }}
          {{- with include "csr-warden.env" . }}
          {{- nindent 10 . }}
          {{- end }}
          args: [release]
{{- end }}
