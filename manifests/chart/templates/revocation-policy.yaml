{{- $name := print (include "csr-warden.name" .) "-revoked" -}}
{{- $isServed := include "csr-warden.hasAdmission" . -}}
{{- $isWanted := and (include "csr-warden.policy" . | fromJson).keepsLedger (not .Values.dryRun) -}}

{{- /* Neither `ledger: false` nor a dry run takes a revocation away, so the policy stays while this release has one. */ -}}
{{- if and $isServed (not $isWanted) (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "revocationsets.csr-warden.io") -}}
  {{- $binding := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicyBinding" "" $name -}}
  {{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $binding) .Release.Namespace -}}
    {{- range $node, $entry := lookup "csr-warden.io/v1" "RevocationSet" .Release.Namespace "csr-warden" | dig "spec" "nodes" dict -}}
      {{- $isWanted = true -}}
      {{- if and $.Values.dryRun (eq $entry.refuse "unlisted") -}}
        {{- fail (printf "dryRun: node %s was revoked and has joined again, and would be locked out at its next renewal, which a dry run does not record. Install the dry run as a second release, in another namespace" $node) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- if and $isServed $isWanted -}}
{{- /* Argo CD renders without looking at the cluster, so it is told to keep them. */ -}}
{{- $metadata := dict "name" $name "labels" (include "csr-warden.labels" . | fromYaml) "annotations" (dict "argocd.argoproj.io/sync-options" "Prune=false") -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- /* A set that is missing locks no one out. */}}
  failurePolicy: Ignore
  paramKind: {apiVersion: csr-warden.io/v1, kind: RevocationSet}
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}
  matchConditions:
    - name: from-a-node-or-placing-a-pod
      expression: >-
        request.userInfo.username.startsWith('system:node:')
        || (request.operation == 'CREATE' && request.kind.group == '' && request.kind.kind in ['Pod', 'Binding'])
  variables:
    - name: requester
      expression: "request.userInfo.username.startsWith('system:node:') ? request.userInfo.username.substring(12) : ''"
    - name: entry
      expression: params.?spec.?nodes[?variables.requester].orValue(dyn({'refuse':'none'}))
    - name: listed
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/credential-id'].orValue([])
        .filter(id, id.startsWith('X509SHA256='))
        .map(id, id.substring(11) in variables.entry.?certificates.orValue([]))
    - name: target
      expression: >-
        request.operation != 'CREATE' || request.kind.group != '' ? ''
        : request.kind.kind == 'Pod' ? object.?spec.?nodeName.orValue('')
        : request.kind.kind == 'Binding' ? object.?target.?name.orValue('')
        : ''
  validations:
    - expression: >-
        variables.entry.refuse != 'all'
        && !(variables.entry.refuse == 'listed' && true in variables.listed)
        && !(variables.entry.refuse == 'unlisted' && false in variables.listed)
      reason: Forbidden
      message: this node's certificate has been revoked with csr-warden
    {{- /* A node may read the Secrets of any pod that names it, even with no Node. */}}
    - expression: params.?spec.?nodes[?variables.target].?refuse.orValue('') != 'all'
      reason: Forbidden
      message: this pod's node has been revoked with csr-warden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  paramRef: {name: csr-warden, namespace: {{ .Release.Namespace | quote }}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
