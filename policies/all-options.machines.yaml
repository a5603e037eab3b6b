# Every field that a machine can have. Only `name` is required.
machines:
  - name: edge-1
    hostnames: [edge-1.corp.example]
    addresses: [203.0.113.10, 203.0.113.98/28]   # a /length is a netmask, and grants nothing
    networks: ["2001:db8:1:2::/64"]              # owned whole
    labels: {pool: ingress}
    providerID: hrobot://4711
    createdAt: 2026-01-01T00:00:00Z              # where joinWindow starts
    bootstrapUser: system:bootstrap:abcdef       # only this requester may bootstrap it
    bootstrapToken: abcdef                       # the same, by the token's ID
    sshHostKeys: ["SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU"]          # `csr-warden identify` prints these two
    tpmEKs: [e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855]
