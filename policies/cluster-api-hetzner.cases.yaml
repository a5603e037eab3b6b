# Examples that cluster-api-hetzner.yaml must keep to. Run them with `csr-warden test`; see docs/reviewing.md.
policy: cluster-api-hetzner.yaml

now: 2026-01-01T12:00:00Z

objects:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    metadata: {name: new, namespace: default, creationTimestamp: "2026-01-01T11:50:00Z"}
    spec:
      clusterName: dog
      infrastructureRef: {name: dog-md-new}
      bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfig, name: new}}
    status: {addresses: [{type: ExternalIP, address: 203.0.113.1}]}
  - apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
    kind: KubeadmConfig
    metadata: {name: new, namespace: default, ownerReferences: [{kind: Machine, name: new}]}
    spec: {joinConfiguration: {discovery: {bootstrapToken: {token: abcdef.0123456789abcdef}}}}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    metadata: {name: old, namespace: default, creationTimestamp: "2026-01-01T09:00:00Z"}
    spec: {clusterName: dog, infrastructureRef: {name: dog-md-old}}
    status: {addresses: [{type: ExternalIP, address: 203.0.113.2}]}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    metadata: {name: metal, namespace: default, creationTimestamp: "2026-01-01T09:00:00Z", labels: {pool: metal}}
    spec: {clusterName: dog, infrastructureRef: {name: dog-metal-a}}
    status: {addresses: [{type: ExternalIP, address: 203.0.113.3}]}

# What NetBird would answer.
answers:
  vpn:
    - {name: dog-md-new, hostnames: [dog-md-new.netbird.cloud], addresses: [100.64.0.1], connectionIP: 203.0.113.1}
    - {name: dog-md-old, hostnames: [dog-md-old.netbird.cloud], addresses: [100.64.0.2], connectionIP: 203.0.113.2}
    - {name: laptop, hostnames: [laptop.netbird.cloud], addresses: [100.64.0.9], connectionIP: 198.51.100.9}

cases:
  - {name: a new Machine joins, kind: bootstrap, node: dog-md-new.netbird.cloud, user: "system:bootstrap:abcdef", expect: Approve}
  - {name: not with another token, kind: bootstrap, node: dog-md-new.netbird.cloud, expect: Deny BootstrapNotAllowed}
  - {name: an old one does not, kind: bootstrap, node: dog-md-old.netbird.cloud, expect: Deny JoinWindowClosed}
  - {name: a dedicated server joins, kind: bootstrap, node: bm-dog-metal-a, expect: Approve}
  - {name: a peer with no Machine, kind: bootstrap, node: laptop.netbird.cloud, expect: Deny UnknownMachine}
  - {name: its own addresses, node: dog-md-new.netbird.cloud, ips: [203.0.113.1, 100.64.0.1], expect: Approve}
  - {name: the address of another peer, node: dog-md-new.netbird.cloud, ips: [100.64.0.2], expect: Deny AddressNotAllowed}
