# The checks of kubelet-csr-approver, each beside the flag that it replaces. See docs/migrating.md.
version: 1

sources:
  # Like that approver, this takes each kubelet's word within the bounds below.
  cluster:
    nodes: {}

maxLifetime: 367d         # --max-expiration-sec
foreignRequesters: deny   # `ignore` for --ignore-non-system-node
onRefusal: deny           # `leavePending` for --skip-deny-step

rules:
  - name: kubelets
    serving:
      withinNames: ['node-[0-9]+(\.int\.example\.com)?']   # --provider-regex, for the whole name
      withinNetworks: [192.168.8.0/22, "fc00::/7"]         # --provider-ip-prefixes
      maxDNSNames: 1                                       # --allowed-dns-names
      requireNodeNamePrefix: true                          # false for --bypass-hostname-check
      resolveAll: true                                     # false for --bypass-dns-resolution
      searchDomains: [int.example.com]                     # the search list in its pod's resolv.conf
