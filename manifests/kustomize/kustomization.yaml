# Do not set `namespace` in an overlay: it would move the Roles that belong in default and kube-public.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - csr-warden.yaml
