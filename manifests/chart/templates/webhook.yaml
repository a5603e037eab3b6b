{{- if include "csr-warden.joins" . -}}
{{- $name := include "csr-warden.name" . -}}
{{- $namespace := .Release.Namespace -}}
{{- $labels := include "csr-warden.labels" . | fromYaml | toJson -}}
{{- $host := include "csr-warden.webhookHost" . -}}
{{- $isAddress := regexMatch "^[0-9.]+$|:" $host -}}
{{- $caBundle := "" -}}

{{- if .Values.join.existingSecret -}}
{{- $caBundle = include "csr-warden.existingCA" . -}}

{{- else if .Values.join.certManager -}}
{{- /* A CA of its own, so that the API server still trusts the old certificate while a renewed one spreads. */ -}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $name }}-root, namespace: {{ quote $namespace }}, labels: {{ $labels }}}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ $name }}-ca, namespace: {{ quote $namespace }}, labels: {{ $labels }}}
spec:
  isCA: true
  commonName: csr-warden webhook CA
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: {{ $name }}-ca
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $name }}-ca, namespace: {{ quote $namespace }}, labels: {{ $labels }}}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ $name }}, namespace: {{ quote $namespace }}, labels: {{ $labels }}}
spec:
  {{ $isAddress | ternary "ipAddresses" "dnsNames" }}: [{{ quote $host }}]
  usages: [digital signature, key encipherment, server auth]
  secretName: {{ $name }}-issued
  issuerRef: {name: {{ $name }}-ca}

{{- else if include "csr-warden.hasAdmission" . -}}
{{- /* The controller may patch the configuration for its caBundle. With other rules it could rewrite any object. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ $name }}-webhook, labels: {{ $labels }}}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: ["*"], operations: [UPDATE], resources: [mutatingwebhookconfigurations]}
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:{{ $name }}'
  validations:
    - expression: >-
        object.?webhooks.orValue([]).size() == 1 && object.webhooks.all(new, oldObject.webhooks.all(old,
        new.?rules == old.?rules && new.failurePolicy == old.failurePolicy
        && new.clientConfig.?url == old.clientConfig.?url && new.clientConfig.?service == old.clientConfig.?service))
      reason: Forbidden
      message: csr-warden may change only its webhook's caBundle
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ $name }}-webhook, labels: {{ $labels }}}
spec:
  policyName: {{ $name }}-webhook
  validationActions: [Deny]
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
  {{- if .Values.join.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $namespace }}/{{ $name }}
  {{- else if and .Values.join.existingSecret (not $caBundle) }}
  annotations:
    cert-manager.io/inject-ca-from-secret: {{ print $namespace "/" .Values.join.existingSecret | quote }}
  {{- end }}
webhooks:
  - name: nodes.csr-warden.io
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- /* The pods need a Node to run on, so a Node must be able to register without them. */}}
    failurePolicy: Ignore
    timeoutSeconds: 5
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [nodes], scope: Cluster}
    clientConfig:
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
      {{- if .Values.join.webhookHost }}
      url: https://{{ include "csr-warden.hostPort" (list $host .Values.ports.webhook) }}/nodes
      {{- else }}
      service: {name: {{ $name }}, namespace: {{ quote $namespace }}, port: 443, path: /nodes}
      {{- end }}
{{- end }}
