apiVersion: v1
kind: Service
metadata:
  {{- include "csr-warden.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "csr-warden.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if include "csr-warden.joins" . }}
    - {name: webhook, port: 443, targetPort: webhook}
    {{- end }}
