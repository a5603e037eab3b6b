# EKS with Karpenter and managed node groups. See docs/guides/eks-karpenter.md.
version: 1

sources:
  # A NodeClaim has no addresses or host names. They come from the instance with its providerID.
  karpenter:
    karpenter: {}
  aws:
    ec2:
      region: eu-west-1
      # Karpenter and managed node groups both set this tag.
      filters: {tag-key: [kubernetes.io/cluster/prod]}

# EKS kubelets authenticate with IAM, and ask for no client certificate.
signers: [serving]

# EKS's own approver runs too, and the first verdict stands. So report refusals, and deny nothing.
onRefusal: leavePending

rules:
  - name: karpenter
    match: {source: karpenter}
    # The private DNS name, or the instance ID with nodeadm's InstanceIdNodeName.
    nodeNames: ["{hostname}", "{id}"]
    serving:
      # With a custom DHCP domain, the kubelet first reports the OS's hostname.
      dnsNames: ["ip-{ip-dashed}.corp.example"]

  - name: node-groups
    nodeNames: ["{hostname}"]
    serving:
      dnsNames: ["ip-{ip-dashed}.corp.example"]
