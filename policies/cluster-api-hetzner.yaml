# Cluster API on Hetzner, with cloud nodes that register under their NetBird names.
# See docs/guides/cluster-api-hetzner.md.
version: 1

sources:
  capi:
    # For Machines in a separate management cluster, add `kubeconfig: /etc/management/kubeconfig`.
    # With `tokens`, only the token that Cluster API made for a Machine can join as it.
    clusterApi: {cluster: dog, tokens: true, namespace: default}

enrich:
  # A dedicated server's Machine gets its providerID only after the join, but a constant host name is made
  # of it. The host knows it sooner. Without such names, you can remove this.
  hosts:
    hetznerHosts: {namespace: default}
  vpn:
    netbird:
      tokenFile: /etc/netbird/token
      groups: [dog-nodes]
      # A peer picks its own hostname, but not the public address that it connects from, unless your own
      # NetBird server believes X-Forwarded-For from anyone. This also finds the peers whose label got a
      # suffix. Without public addresses, use `name`.
      joinBy: connectionIP

signers: [serving, client]

rules:
  # Hetzner's cloud controller needs a dedicated server's Node to have the server's own name.
  - name: metal
    # Put this label in the MachineDeployment's template.
    match: {labels: {pool: metal}}
    # The second form is for capi.syself.com/constant-bare-metal-hostname.
    nodeNames: ["bm-{infraName}", "bm-dog-{id}"]

  - name: cloud
    # A server is named after its HCloudMachine. `{hostname}` is left out, because a peer has a say
    # in the name that NetBird gives it.
    nodeNames: ["{infraName}.netbird.cloud", "{infraName}"]
    client:
      # Even its own token is no use for a Machine that is older than this.
      joinWindow: 2h
