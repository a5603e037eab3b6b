rule_files: [../../../manifests/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a failover is quiet, and five minutes without a leader are not
    interval: 1m
    input_series:
      - series: 'csr_warden_leader{job="csr-warden", instance="a"}'
        values: 1x4 0x25
      - series: 'csr_warden_leader{job="csr-warden", instance="b"}'
        values: 0x6 1x5 0x17
    alert_rule_test:
      - {eval_time: 6m, alertname: CsrWardenNoLeader, exp_alerts: []}
      - {eval_time: 12m, alertname: CsrWardenNoLeader, exp_alerts: []}
      - {eval_time: 17m, alertname: CsrWardenNoLeader, exp_alerts: []}
      - eval_time: 19m
        alertname: CsrWardenNoLeader
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: critical}
            exp_annotations:
              summary: No replica leads, so no kubelet's certificate request is decided.
              description: New nodes cannot join, and certificates are not renewed. Look at the pods, and at the Lease csr-warden.
              runbook: docs/runbook.md#csrwardennoleader

  - name: replicas that vanish count as no leader
    interval: 1m
    input_series:
      - series: 'csr_warden_leader{job="csr-warden", instance="a"}'
        values: 1x4 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: CsrWardenNoLeader, exp_alerts: []}
      - eval_time: 11m
        alertname: CsrWardenNoLeader
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: critical}
            exp_annotations:
              summary: No replica leads, so no kubelet's certificate request is decided.
              description: New nodes cannot join, and certificates are not renewed. Look at the pods, and at the Lease csr-warden.
              runbook: docs/runbook.md#csrwardennoleader

  - name: one bypass fires for an hour
    interval: 1m
    input_series:
      - series: 'csr_warden_bypassed_total{job="csr-warden", instance="a", signer="client", reason="UnknownMachine"}'
        values: 0x4 1x70
    alert_rule_test:
      - {eval_time: 4m, alertname: CsrWardenBypassed, exp_alerts: []}
      - eval_time: 6m
        alertname: CsrWardenBypassed
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: critical, signer: client, reason: UnknownMachine}
            exp_annotations:
              summary: Someone else approved a client request that the policy refuses as UnknownMachine.
              description: A certificate was issued against the policy. csr-warden audit names a node that joined this way; revoke it if it is not yours.
              runbook: docs/runbook.md#csrwardenbypassed
      - {eval_time: 70m, alertname: CsrWardenBypassed, exp_alerts: []}

  - name: a competing approver fires until its binding is removed
    interval: 1m
    input_series:
      - series: 'csr_warden_competing_approvers{job="csr-warden", instance="a"}'
        values: 0x4 1x9 0x5
      - series: 'csr_warden_competing_approvers{job="csr-warden", instance="b"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 8m, alertname: CsrWardenCompetingApprover, exp_alerts: []}
      - eval_time: 11m
        alertname: CsrWardenCompetingApprover
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: A binding lets Kubernetes approve joining nodes without the policy.
              description: Any bootstrap token can get any node name. Turn enforcement on, or delete the binding that csr-warden audit names.
              runbook: docs/runbook.md#csrwardencompetingapprover
      - {eval_time: 16m, alertname: CsrWardenCompetingApprover, exp_alerts: []}

  - name: a denial fires, and approvals and a restart do not
    interval: 1m
    input_series:
      - series: 'csr_warden_decisions_total{job="csr-warden", instance="a", signer="serving", verdict="Approve", reason="MachineVerified"}'
        values: 0+5x40
      - series: 'csr_warden_decisions_total{job="csr-warden", instance="a", signer="serving", verdict="Deny", reason="AddressNotAllowed"}'
        values: 0x4 1x19 0x15
    alert_rule_test:
      - {eval_time: 4m, alertname: CsrWardenDenials, exp_alerts: []}
      - eval_time: 6m
        alertname: CsrWardenDenials
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, signer: serving, verdict: Deny, reason: AddressNotAllowed}
            exp_annotations:
              summary: A serving request was denied as AddressNotAllowed.
              description: The kubelet keeps asking, and has no such certificate meanwhile. The request's Event says what to change.
              runbook: docs/runbook.md#csrwardendenials
      - {eval_time: 27m, alertname: CsrWardenDenials, exp_alerts: []}

  - name: a request may wait out its grace, but not twice that
    interval: 1m
    input_series:
      - series: 'csr_warden_oldest_pending_seconds{job="csr-warden", instance="a"}'
        values: 0+60x15 0x5
      - series: 'csr_warden_oldest_pending_seconds{job="csr-warden", instance="b"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 10m, alertname: CsrWardenRequestsWaiting, exp_alerts: []}
      - eval_time: 14m
        alertname: CsrWardenRequestsWaiting
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: A request has been pending for over 10 minutes.
              description: A node is not joining, or lacks a certificate. kubectl describe guardedcluster lists the oldest requests with their causes.
              runbook: docs/runbook.md#csrwardenrequestswaiting
      - {eval_time: 17m, alertname: CsrWardenRequestsWaiting, exp_alerts: []}

  - name: a source that fails on one replica fires, and a short outage does not
    interval: 1m
    input_series:
      - series: 'csr_warden_source_up{job="csr-warden", instance="a", source="cloud"}'
        values: 1x20
      - series: 'csr_warden_source_up{job="csr-warden", instance="b", source="cloud"}'
        values: 0x20
      - series: 'csr_warden_source_up{job="csr-warden", instance="a", source="rack"}'
        values: 0x5 1x14
    alert_rule_test:
      - {eval_time: 9m, alertname: CsrWardenSourceDown, exp_alerts: []}
      - eval_time: 11m
        alertname: CsrWardenSourceDown
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: critical, source: cloud}
            exp_annotations:
              summary: Source cloud is failing, so its new machines cannot get certificates.
              description: No machine of this source can join now, and after maxStale its nodes cannot renew. kubectl get guardedclusters -o wide has the error.
              runbook: docs/runbook.md#csrwardensourcedown

  - name: a bad policy fires until it is mended
    interval: 1m
    input_series:
      - series: 'csr_warden_policy_valid{job="csr-warden", instance="a"}'
        values: 1x4 0x29 1x5
    alert_rule_test:
      - {eval_time: 6m, alertname: CsrWardenReloadFailed, exp_alerts: []}
      - eval_time: 34m
        alertname: CsrWardenReloadFailed
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: The policy on disk is bad. The last good one applies, and a new pod cannot start.
              description: Changes to the policy and its files are not in effect. kubectl get guardedclusters -o wide names the faulty line.
              runbook: docs/runbook.md#csrwardenreloadfailed
      - {eval_time: 36m, alertname: CsrWardenReloadFailed, exp_alerts: []}

  - name: a broken watch fires, and an API server restart does not
    interval: 1m
    input_series:
      - series: 'csr_warden_watch_up{job="csr-warden", instance="a", resource="nodes"}'
        values: 1 0 0 1x6 0x10
    alert_rule_test:
      - {eval_time: 3m, alertname: CsrWardenWatchDown, exp_alerts: []}
      - {eval_time: 14m, alertname: CsrWardenWatchDown, exp_alerts: []}
      - eval_time: 16m
        alertname: CsrWardenWatchDown
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, resource: nodes}
            exp_annotations:
              summary: The watch on nodes is broken.
              description: Requests that rest on these objects wait. The log has the API server's answer, which is often a missing permission.
              runbook: docs/runbook.md#csrwardenwatchdown

  - name: steady API errors fire, and a burst or a watch does not
    interval: 1m
    input_series:
      - series: 'csr_warden_api_errors_total{job="csr-warden", instance="a", operation="approval"}'
        values: 0+1x20
      - series: 'csr_warden_api_errors_total{job="csr-warden", instance="a", operation="event"}'
        values: 0 50x19
      - series: 'csr_warden_api_errors_total{job="csr-warden", instance="a", operation="watch"}'
        values: 0+1x20
    alert_rule_test:
      - {eval_time: 5m, alertname: CsrWardenApiErrors, exp_alerts: []}
      - eval_time: 17m
        alertname: CsrWardenApiErrors
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, operation: approval}
            exp_annotations:
              summary: Calls to the API server keep failing (approval).
              description: The calls are being retried. The log has the API server's answer.
              runbook: docs/runbook.md#csrwardenapierrors

  - name: a Node stuck behind the join taint fires until it is released
    interval: 1m
    input_series:
      - series: 'csr_warden_oldest_joining_seconds{job="csr-warden", instance="a"}'
        values: 0+60x15 0x5
      - series: 'csr_warden_oldest_joining_seconds{job="csr-warden", instance="b"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 10m, alertname: CsrWardenNodeStuckJoining, exp_alerts: []}
      - eval_time: 14m
        alertname: CsrWardenNodeStuckJoining
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: A Node has been behind the join taint for over 10 minutes.
              description: Ordinary pods stay off it. kubectl describe node shows the Event that says why.
              runbook: docs/runbook.md#csrwardennodestuckjoining
      - {eval_time: 17m, alertname: CsrWardenNodeStuckJoining, exp_alerts: []}

  - name: a first list that never ends, or credentials that are refused, are one alert
    interval: 1m
    input_series:
      - series: 'csr_warden_watch_up{job="csr-warden", instance="a", resource="nodes"}'
        values: 0x20
      - series: 'csr_warden_api_errors_total{job="csr-warden", instance="a", operation="watch"}'
        values: 0+12x20
    alert_rule_test:
      - eval_time: 6m
        alertname: CsrWardenWatchDown
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, resource: nodes}
            exp_annotations:
              summary: The watch on nodes is broken.
              description: Requests that rest on these objects wait. The log has the API server's answer, which is often a missing permission.
              runbook: docs/runbook.md#csrwardenwatchdown
      - {eval_time: 15m, alertname: CsrWardenWatchFlapping, exp_alerts: []}

  - name: a watch that is never down for five minutes running fires, and an API server restart does not
    interval: 1m
    input_series:
      - series: 'csr_warden_watch_up{job="csr-warden", instance="a", resource="nodes"}'
        values: 1 0 0 1x16 0x3 1 0x3 1 0x3 1
      - series: 'csr_warden_api_errors_total{job="csr-warden", instance="a", operation="watch"}'
        values: 0 12 24x17 36+12x14
    alert_rule_test:
      - {eval_time: 12m, alertname: CsrWardenWatchFlapping, exp_alerts: []}
      - {eval_time: 32m, alertname: CsrWardenWatchDown, exp_alerts: []}
      - eval_time: 32m
        alertname: CsrWardenWatchFlapping
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: A watch keeps breaking and coming back.
              description: Requests wait during each break. Look at the API server's health, and at any proxy in front of it.
              runbook: docs/runbook.md#csrwardenwatchflapping

  - name: a source that fails between scrapes fires, and one that stays down or failed once does not
    interval: 1m
    input_series:
      - series: 'csr_warden_source_up{job="csr-warden", instance="a", source="capi"}'
        values: 1x20
      - series: 'csr_warden_source_failures_total{job="csr-warden", instance="a", source="capi"}'
        values: 0+2x20
      - series: 'csr_warden_source_up{job="csr-warden", instance="a", source="cloud"}'
        values: 0x20
      - series: 'csr_warden_source_failures_total{job="csr-warden", instance="a", source="cloud"}'
        values: 0+2x20
      - series: 'csr_warden_source_failures_total{job="csr-warden", instance="a", source="rack"}'
        values: 0 1x19
    alert_rule_test:
      - {eval_time: 14m, alertname: CsrWardenSourceFlapping, exp_alerts: []}
      - eval_time: 17m
        alertname: CsrWardenSourceFlapping
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, source: capi}
            exp_annotations:
              summary: Source capi keeps failing and coming back.
              description: Joins wait during each failure. The log has the errors.
              runbook: docs/runbook.md#csrwardensourceflapping

  - name: the third restart in half an hour fires
    interval: 1m
    input_series:
      - series: 'process_start_time_seconds{job="csr-warden", instance="a"}'
        values: 0x2 180 _ 300x2 _ 540x40
    alert_rule_test:
      - {eval_time: 8m, alertname: CsrWardenRestarting, exp_alerts: []}
      - eval_time: 10m
        alertname: CsrWardenRestarting
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: A replica keeps restarting.
              description: Each start drops the metrics that the other alerts count on. kubectl describe pod shows why the last container ended.
              runbook: docs/runbook.md#csrwardenrestarting
      - {eval_time: 40m, alertname: CsrWardenRestarting, exp_alerts: []}

  - name: an administrator's approval is a warning
    interval: 1m
    input_series:
      - series: 'csr_warden_overrides_total{job="csr-warden", instance="a", signer="client"}'
        values: 0x4 1x70
    alert_rule_test:
      - {eval_time: 4m, alertname: CsrWardenOverridden, exp_alerts: []}
      - eval_time: 6m
        alertname: CsrWardenOverridden
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, signer: client}
            exp_annotations:
              summary: An administrator approved a client request that the policy refuses.
              description: kubectl certificate approve went past the policy. Mend the policy or the inventory before that node next renews.
              runbook: docs/runbook.md#csrwardenoverridden
      - {eval_time: 70m, alertname: CsrWardenOverridden, exp_alerts: []}

  - name: enforcement may be out of step for the length of an upgrade, and no longer
    interval: 1m
    input_series:
      - series: 'csr_warden_enforcement_faults{job="csr-warden", instance="a", signer="client", fault="not_in_force"}'
        values: 1x2 0x2 1x14
      - series: 'csr_warden_enforcement_faults{job="csr-warden", instance="a", signer="serving", fault="no_approver"}'
        values: 1x2 0x2 1x14
    alert_rule_test:
      - {eval_time: 2m, alertname: CsrWardenNotEnforced, exp_alerts: []}
      - {eval_time: 2m, alertname: CsrWardenNoApprover, exp_alerts: []}
      - eval_time: 12m
        alertname: CsrWardenNotEnforced
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, signer: client}
            exp_annotations:
              summary: Enforcement is not in force, so other approvers can decide client requests.
              description: The admission policy is missing or changed, or no controller has been ready yet. kubectl get guardedclusters -o wide gives the cause.
              runbook: docs/runbook.md#csrwardennotenforced
      - eval_time: 12m
        alertname: CsrWardenNoApprover
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: critical, signer: serving}
            exp_annotations:
              summary: Only csr-warden may decide serving requests, and it does not.
              description: Those requests all wait. Upgrade the release with its present values, or delete the admission policy's binding.
              runbook: docs/runbook.md#csrwardennoapprover

  - name: an unsigned request fires after five minutes
    interval: 1m
    input_series:
      - series: 'csr_warden_unissued_requests{job="csr-warden", instance="a"}'
        values: 0x4 1x20
    alert_rule_test:
      - {eval_time: 8m, alertname: CsrWardenUnissuedRequests, exp_alerts: []}
      - eval_time: 11m
        alertname: CsrWardenUnissuedRequests
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: A request has been approved, and no signer has issued its certificate.
              description: The kubelet is still waiting. Check that kube-controller-manager runs, and has its signing certificate and key.
              runbook: docs/runbook.md#csrwardenunissuedrequests

  - name: a short-lived certificate is quiet until its renewal is overdue
    interval: 1m
    input_series:
      - series: 'csr_warden_soonest_expiry_seconds{job="csr-warden", instance="a", signer="client"}'
        values: 80000x40
      - series: 'csr_warden_overdue_certificates{job="csr-warden", instance="a", signer="client"}'
        values: 0x19 1x20
    alert_rule_test:
      - {eval_time: 29m, alertname: CsrWardenCertificateExpiring, exp_alerts: []}
      - eval_time: 31m
        alertname: CsrWardenCertificateExpiring
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, signer: client}
            exp_annotations:
              summary: A Node's client certificate is near its end or past it, and has not been renewed.
              description: The node drops out, or its logs and metrics fail, when that ends. csr-warden certs --expiring names it.
              runbook: docs/runbook.md#csrwardencertificateexpiring

  - name: a scale-down is quiet, and a Node that stays is not
    interval: 1m
    input_series:
      - series: 'csr_warden_retired_nodes{job="csr-warden", instance="a"}'
        values: 1x9 0x4 1x40
    alert_rule_test:
      - {eval_time: 40m, alertname: CsrWardenRetiredNode, exp_alerts: []}
      - eval_time: 46m
        alertname: CsrWardenRetiredNode
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: A Node is still in the cluster, though its machine has left the inventory or been replaced.
              description: Its certificates work until they expire. Revoke it, or put its machine back into the inventory.
              runbook: docs/runbook.md#csrwardenretirednode

  - name: only retired client certificates fire
    interval: 1m
    input_series:
      - series: 'csr_warden_certificates{job="csr-warden", instance="a", signer="client", state="retired"}'
        values: 0x9 2x70
      - series: 'csr_warden_certificates{job="csr-warden", instance="a", signer="serving", state="retired"}'
        values: 2x80
    alert_rule_test:
      - {eval_time: 68m, alertname: CsrWardenRetiredCertificates, exp_alerts: []}
      - eval_time: 72m
        alertname: CsrWardenRetiredCertificates
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: info}
            exp_annotations:
              summary: A client certificate still works, though its machine has left the inventory or been replaced.
              description: Whoever has that machine's disk can act as its node. csr-warden certs --retired lists them; revoke each.
              runbook: docs/runbook.md#csrwardenretiredcertificates

  - name: a challenge to a TPM is no denial
    interval: 1m
    input_series:
      - series: 'csr_warden_decisions_total{job="csr-warden", instance="a", signer="client", verdict="Deny", reason="AttestationChallenge"}'
        values: 0+1x10
    alert_rule_test:
      - {eval_time: 8m, alertname: CsrWardenDenials, exp_alerts: []}

  - name: a lost revocation fires for an hour, also if it is found at start
    interval: 1m
    input_series:
      - series: 'csr_warden_lost_revocations_total{job="csr-warden", instance="a", cluster="running"}'
        values: 0x89 1x80
      - series: 'csr_warden_lost_revocations_total{job="csr-warden", instance="a", cluster="starting"}'
        values: _x90 1x80
    alert_rule_test:
      - {eval_time: 80m, alertname: CsrWardenRevocationLost, exp_alerts: []}
      - eval_time: 92m
        alertname: CsrWardenRevocationLost
        exp_alerts:
          - exp_labels: {job: csr-warden, cluster: running, severity: critical}
            exp_annotations: &lost
              summary: A revocation went from the ledger with no undo, and was put back.
              description: etcd may have been restored, or a record deleted. Check that every revocation that you expect is in csr-warden certs.
              runbook: docs/runbook.md#csrwardenrevocationlost
          - exp_labels: {job: csr-warden, cluster: starting, severity: critical}
            exp_annotations: *lost
      - {eval_time: 160m, alertname: CsrWardenRevocationLost, exp_alerts: []}

  - name: a node that joined around the policy fires until it is dealt with
    interval: 1m
    input_series:
      - series: 'csr_warden_joined_around_nodes{job="csr-warden", instance="a"}'
        values: 0 1x3 0x3
    alert_rule_test:
      - eval_time: 2m
        alertname: CsrWardenJoinedAround
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: critical}
            exp_annotations:
              summary: A node that the policy refused has joined through another approver.
              description: Its certificate still works. csr-warden audit names it; revoke it, or accept it if it is yours.
              runbook: docs/runbook.md#csrwardenjoinedaround
      - {eval_time: 6m, alertname: CsrWardenJoinedAround, exp_alerts: []}

  - name: a hub tells of the one cluster that nothing guards, and needs no leader of its own
    interval: 1m
    input_series:
      - series: 'csr_warden_hub_cluster{job="csr-warden", instance="a", cluster="dog", cluster_namespace="prod", state="unlisted"}'
        values: 1x40
      - series: 'csr_warden_hub_cluster{job="csr-warden", instance="a", cluster="cat", cluster_namespace="prod", state="unlisted"}'
        values: 1x40
      - series: 'csr_warden_hub_cluster{job="another-hub", instance="a", cluster="cat", cluster_namespace="prod", state="guarded"}'
        values: 1x40
      - series: 'csr_warden_hub_cluster{job="csr-warden", instance="a", cluster="fox", cluster_namespace="prod", state="left"}'
        values: 1x40
      - series: 'csr_warden_leader{job="its-own", cluster="fox"}'
        values: 1x40
      - series: 'csr_warden_hub_cluster{job="csr-warden", instance="a", cluster="owl", cluster_namespace="prod", state="dropped"}'
        values: 1x40
      - series: 'csr_warden_hub_file_valid{job="csr-warden", instance="a"}'
        values: 1x19 0x20
    alert_rule_test:
      - {eval_time: 19m, alertname: CsrWardenClusterUnguarded, exp_alerts: []}
      - {eval_time: 25m, alertname: CsrWardenNoLeader, exp_alerts: []}
      - {eval_time: 25m, alertname: CsrWardenHubFailing, exp_alerts: []}
      - eval_time: 21m
        alertname: CsrWardenClusterUnguarded
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: critical, cluster: dog, cluster_namespace: prod, state: unlisted}
            exp_annotations:
              summary: Nothing guards the cluster dog (unlisted).
              description: Any token can join it or, if it is enforced, no node can. kubectl get guardedclusters -A -o wide gives the cause.
              runbook: docs/runbook.md#csrwardenclusterunguarded
      - eval_time: 6m
        alertname: CsrWardenClusterDropped
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning, cluster: owl, cluster_namespace: prod, state: dropped}
            exp_annotations:
              summary: No entry of the hub file fits the cluster owl any more.
              description: When the hub restarts, it is left enforced with no approver. Give it an entry, or run csr-warden hub leave.
              runbook: docs/runbook.md#csrwardenclusterdropped
      - eval_time: 31m
        alertname: CsrWardenHubFailing
        exp_alerts:
          - exp_labels: {job: csr-warden, severity: warning}
            exp_annotations:
              summary: The hub file is bad, or the hub's calls to the management cluster keep failing.
              description: New clusters may go unguarded, or a status be stale. The log has the cause.
              runbook: docs/runbook.md#csrwardenhubfailing
