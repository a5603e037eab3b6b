# The machines of netbird-names.yaml. Keep this file where no node can write it.
machines:
  - name: dog-cp-1
    addresses: [203.0.113.10]
  - name: dog-worker-1
    addresses: [203.0.113.21]
