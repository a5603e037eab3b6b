# For a managed control plane, which has no Nodes: lets the pods run on workers, as the chart's controlPlaneOnly=false does.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: csr-warden}
    patch: |
      - {op: remove, path: /spec/template/spec/affinity}
      # On a worker, the join taint may mark a node that the policy refuses.
      - {op: test, path: /spec/template/spec/tolerations/6/key, value: csr-warden.io/joining}
      - {op: remove, path: /spec/template/spec/tolerations/6}
