# Nodes that register under their NetBird name, with --hostname-override=dog-cp-1.netbird.cloud,
# while the inventory knows them as dog-cp-1. `make demo` runs this policy.
version: 1

sources:
  rack:
    file: {path: netbird-names.machines.yaml}

# `client` also decides who may join. Leave it out to judge serving certificates alone.
signers: [serving, client]

# How long a request waits for its machine to appear before it is denied.
grace: 5m

rules:
  - name: vpn
    # The names that a machine's Node may have.
    nodeNames: ["{name}.netbird.cloud", "{name}"]
    serving:
      # NetBird picks the overlay addresses, so the machine file cannot list them all. Any address in
      # this network passes, unless the file gives it to another machine.
      extraNetworks: [100.64.0.0/10]
    client:
      # A node that joined as dog-cp-1 may become dog-cp-1.netbird.cloud (up to Kubernetes 1.30).
      rename: true
