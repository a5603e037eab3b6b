# A Talos or home cluster with no inventory. See docs/guides/nodes-only.md.
version: 1

sources:
  # What each kubelet says of itself. It gets its Node's name and the addresses that no other Node has.
  cluster:
    nodes: {}

# The router and the NAS, which are on the nodes' network.
reserved: {networks: [192.168.1.1, 192.168.1.2]}

rules:
  - name: home
    serving:
      # A kubelet can report any address, so keep these as narrow as you can.
      withinNetworks: [192.168.1.0/24, "fd00:1::/64"]
