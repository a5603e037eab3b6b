# The policy, as text (--set-file policy=policy.yaml) or as a map, which later values files can overlay. The chart
# reads it to work out the RBAC. With none, files/starter-policy.yaml approves only what machines.yaml lists and
# never denies. It has no default here, since Helm warns when text takes the place of a map, or a map of text.
# policy:
# File name -> text, placed beside the policy: --set-file 'files.machines\.yaml=machines.yaml'
files: {}
# Existing Secrets that hold a tokenFile or a kubeconfig: [{secretName: netbird, mountPath: /etc/netbird}]
secretMounts: []
# Check the policy and its files in a Job before each install and upgrade, which a bad one then fails. So does one
# that refuses a running Node as enforcement is first turned on. Turn it off to install where no pod can start yet.
validatePolicy: true
# The policy is replaced after rendering, as in the kustomize base. Install what both signers, enforcement and joining
# need, and leave it to the controller to use what its policy asks for.
anyPolicy: false

hub:
  # Guard these clusters from this one, each by a policy under `files`, in place of `policy`. See docs/hub.md.
  # [{namespace: prod, selector: tier=edge, policy: edge.yaml}]
  clusters: []

# Judge, log and count, but write nothing. The service account gets no write access.
dryRun: false

enforce:
  # Have the API server refuse every other approver of the policy's signers, once the controller has been ready.
  # Unset is on from Kubernetes 1.30, unless the policy has `onRefusal: leavePending`. Never in a dry run.
  # enabled: false
  # The groups whose `kubectl certificate approve` and `deny` still work, beside whoever may delete the binding.
  admins: [system:masters, kubeadm:cluster-admins]

join:
  # Let the controller write Nodes, and register the webhook that taints them as they are created.
  # Unset is on for a policy with `node` or `join` settings.
  # enabled: false
  # Have cert-manager issue the webhook's certificate. Otherwise each replica makes its own.
  certManager: false
  # Or take it from your own Secret with tls.crt and tls.key.
  existingSecret: ""
  # The PEM of the CA that signed it. Empty takes the Secret's ca.crt, which `helm template` cannot read: it then
  # asks cert-manager to inject it.
  caBundle: ""
  # With hostNetwork, a name or address at which every API server reaches a replica without Service routing.
  # 127.0.0.1 runs a pod on each control-plane node, as a DaemonSet.
  webhookHost: ""

image:
  # The name that `make image` gives. Nothing can be pulled under it: load the image or name your registry.
  repository: localhost/csr-warden
  # Empty is the chart's appVersion.
  tag: ""
  # sha256:...; takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Run without a CNI. The namespace must allow the privileged Pod Security level.
hostNetwork: false
# Reach the API server directly, not through the kubernetes Service. Its certificate must name the host.
apiServer:
  host: ""
  port: 6443
# Default is the node's resolver, which works before cluster DNS does.
dnsPolicy: Default
# "::" on an IPv6 cluster.
listenAddress: 0.0.0.0
ports:
  http: 19080
  webhook: 19443

log:
  format: json
  level: info

# With hostNetwork, no more than the nodes that Helm sees for them.
replicas: 2
# Empty replaces the pods one at a time, or all at once with hostNetwork.
strategy: {}
priorityClassName: system-cluster-critical
# Add the ResourceQuota without which GKE refuses a system priority class outside kube-system.
priorityClassQuota: true
# The requests cover 5,000 Nodes with their Machines, and the limit a file of about 50,000 machines: see
# docs/performance.md.
resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 256Mi
# Whoever controls a replica's node can approve any kubelet's certificate, so the pods run only on control-plane nodes.
# Unset is on, unless Helm sees that the cluster has Nodes and none of those. Set it to false for a managed control
# plane under Argo CD or `helm template`, which cannot look.
# controlPlaneOnly: false
# These two narrow that further.
nodeSelector: {}
affinity: {}
# Added to those for the taints of a cluster that is not up yet.
tolerations: []
podAnnotations: {}
podLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

serviceAccount:
  annotations: {}
rbac:
  # Kind -> plural, for a `resource` source whose plural is irregular.
  plurals: {}

monitoring:
  # The first two need the Prometheus Operator's CRDs; the dashboard is a ConfigMap for Grafana's sidecar.
  serviceMonitor: false
  alerts: false
  dashboard: false
  # Put on all three, for a Prometheus that selects by label.
  labels: {}
