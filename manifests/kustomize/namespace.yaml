apiVersion: v1
kind: Namespace
metadata:
  name: csr-warden
  labels:
    pod-security.kubernetes.io/enforce: restricted
