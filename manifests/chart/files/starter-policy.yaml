# Approves serving certificates for the machines in machines.yaml, and leaves every other request pending.
version: 1
sources:
  inventory:
    file:
      path: machines.yaml
signers: [serving]
onRefusal: leavePending
