# kubeadm on bare metal, with the machines in a spreadsheet. See docs/guides/kubeadm-csv.md.
version: 1

sources:
  rack:
    file: {path: kubeadm-csv.machines.csv}

# With `client`, a bootstrap token gets only the name of a listed machine that has no Node yet.
signers: [serving, client]

# The API server's public name. No node gets it, whatever the file says.
reserved: {names: [api.corp.example]}

rules:
  - name: control-plane
    match: {labels: {role: control-plane}}
    serving:
      # The virtual address that kube-vip or keepalived moves between these machines.
      sharedAddresses: [192.0.2.100]

  - name: gpu
    match: {labels: {role: gpu}}
    client: &workers
      # A reinstalled machine may join again once its Node has been not Ready for so long.
      rejoinAfter: 1h
    # A kubelet cannot give itself this label.
    node:
      labels: {node-role.kubernetes.io/gpu: ""}
      taints: ["nvidia.com/gpu=present:NoSchedule"]

  - name: worker
    client: *workers
