# A plain Prometheus rule file, for a scrape job named csr-warden.
groups:
  - name: csr-warden
    rules:
      - alert: CsrWardenNoLeader
        expr: >-
          max without (instance, pod) (csr_warden_leader{job="csr-warden"}) == 0
          or (absent(csr_warden_leader{job="csr-warden"}) unless on () csr_warden_hub_file_valid{job="csr-warden"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica leads, so no kubelet's certificate request is decided.
          description: New nodes cannot join, and certificates are not renewed. Look at the pods, and at the Lease csr-warden.
          runbook: docs/runbook.md#csrwardennoleader

      # Each start resets the other alerts' clocks.
      - alert: CsrWardenRestarting
        expr: max without (instance, pod) (changes(process_start_time_seconds{job="csr-warden"}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: A replica keeps restarting.
          description: Each start drops the metrics that the other alerts count on. kubectl describe pod shows why the last container ended.
          runbook: docs/runbook.md#csrwardenrestarting

      - alert: CsrWardenBypassed
        expr: sum without (instance, pod) (increase(csr_warden_bypassed_total{job="csr-warden"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: Someone else approved a {{ $labels.signer }} request that the policy refuses as {{ $labels.reason }}.
          description: A certificate was issued against the policy. csr-warden audit names a node that joined this way; revoke it if it is not yours.
          runbook: docs/runbook.md#csrwardenbypassed

      - alert: CsrWardenJoinedAround
        expr: max without (instance, pod) (csr_warden_joined_around_nodes{job="csr-warden"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A node that the policy refused has joined through another approver.
          description: Its certificate still works. csr-warden audit names it; revoke it, or accept it if it is yours.
          runbook: docs/runbook.md#csrwardenjoinedaround

      - alert: CsrWardenCompetingApprover
        expr: max without (instance, pod) (csr_warden_competing_approvers{job="csr-warden"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A binding lets Kubernetes approve joining nodes without the policy.
          description: Any bootstrap token can get any node name. Turn enforcement on, or delete the binding that csr-warden audit names.
          runbook: docs/runbook.md#csrwardencompetingapprover

      - alert: CsrWardenOverridden
        expr: sum without (instance, pod) (increase(csr_warden_overrides_total{job="csr-warden"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: An administrator approved a {{ $labels.signer }} request that the policy refuses.
          description: kubectl certificate approve went past the policy. Mend the policy or the inventory before that node next renews.
          runbook: docs/runbook.md#csrwardenoverridden

      - alert: CsrWardenNotEnforced
        expr: max without (instance, pod, fault) (csr_warden_enforcement_faults{job="csr-warden", fault="not_in_force"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Enforcement is not in force, so other approvers can decide {{ $labels.signer }} requests.
          description: The admission policy is missing or changed, or no controller has been ready yet. kubectl get guardedclusters -o wide gives the cause.
          runbook: docs/runbook.md#csrwardennotenforced

      - alert: CsrWardenNoApprover
        expr: max without (instance, pod, fault) (csr_warden_enforcement_faults{job="csr-warden", fault="no_approver"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Only csr-warden may decide {{ $labels.signer }} requests, and it does not.
          description: Those requests all wait. Upgrade the release with its present values, or delete the admission policy's binding.
          runbook: docs/runbook.md#csrwardennoapprover

      # A challenge to a TPM is a denial in form only.
      - alert: CsrWardenDenials
        expr: >-
          sum without (instance, pod)
          (increase(csr_warden_decisions_total{job="csr-warden", verdict="Deny", reason!="AttestationChallenge"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.signer }} request was denied as {{ $labels.reason }}.
          description: The kubelet keeps asking, and has no such certificate meanwhile. The request's Event says what to change.
          runbook: docs/runbook.md#csrwardendenials

      # Twice the default grace, after which a request that lacks evidence is denied.
      - alert: CsrWardenRequestsWaiting
        expr: max without (instance, pod) (csr_warden_oldest_pending_seconds{job="csr-warden"}) > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A request has been pending for over 10 minutes.
          description: A node is not joining, or lacks a certificate. kubectl describe guardedcluster lists the oldest requests with their causes.
          runbook: docs/runbook.md#csrwardenrequestswaiting

      - alert: CsrWardenSourceDown
        expr: min without (instance, pod) (csr_warden_source_up{job="csr-warden"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Source {{ $labels.source }} is failing, so its new machines cannot get certificates.
          description: No machine of this source can join now, and after maxStale its nodes cannot renew. kubectl get guardedclusters -o wide has the error.
          runbook: docs/runbook.md#csrwardensourcedown

      # A failure that does not let up fires CsrWardenSourceDown instead.
      - alert: CsrWardenSourceFlapping
        expr: >-
          sum without (instance, pod) (
          rate(csr_warden_source_failures_total{job="csr-warden"}[5m]) > 0
          unless max_over_time(csr_warden_source_up{job="csr-warden"}[11m]) == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} keeps failing and coming back.
          description: Joins wait during each failure. The log has the errors.
          runbook: docs/runbook.md#csrwardensourceflapping

      - alert: CsrWardenReloadFailed
        expr: min without (instance, pod) (csr_warden_policy_valid{job="csr-warden"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The policy on disk is bad. The last good one applies, and a new pod cannot start.
          description: Changes to the policy and its files are not in effect. kubectl get guardedclusters -o wide names the faulty line.
          runbook: docs/runbook.md#csrwardenreloadfailed

      - alert: CsrWardenWatchDown
        expr: min without (instance, pod) (csr_warden_watch_up{job="csr-warden"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watch on {{ $labels.resource }} is broken.
          description: Requests that rest on these objects wait. The log has the API server's answer, which is often a missing permission.
          runbook: docs/runbook.md#csrwardenwatchdown

      # A list that works sets csr_warden_watch_up to 1, though the watch after it fails every time.
      - alert: CsrWardenWatchFlapping
        expr: >-
          sum without (instance, pod, operation) (
          rate(csr_warden_api_errors_total{job="csr-warden", operation="watch"}[5m]) > 0
          unless ignoring (operation, resource) max_over_time(csr_warden_watch_up{job="csr-warden"}[6m]) == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A watch keeps breaking and coming back.
          description: Requests wait during each break. Look at the API server's health, and at any proxy in front of it.
          runbook: docs/runbook.md#csrwardenwatchflapping

      # A failing watch has the alerts above.
      - alert: CsrWardenApiErrors
        expr: >-
          sum without (instance, pod)
          (rate(csr_warden_api_errors_total{job="csr-warden", operation!="watch"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls to the API server keep failing ({{ $labels.operation }}).
          description: The calls are being retried. The log has the API server's answer.
          runbook: docs/runbook.md#csrwardenapierrors

      - alert: CsrWardenNodeStuckJoining
        expr: max without (instance, pod) (csr_warden_oldest_joining_seconds{job="csr-warden"}) > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A Node has been behind the join taint for over 10 minutes.
          description: Ordinary pods stay off it. kubectl describe node shows the Event that says why.
          runbook: docs/runbook.md#csrwardennodestuckjoining

      - alert: CsrWardenUnissuedRequests
        expr: max without (instance, pod) (csr_warden_unissued_requests{job="csr-warden"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A request has been approved, and no signer has issued its certificate.
          description: The kubelet is still waiting. Check that kube-controller-manager runs, and has its signing certificate and key.
          runbook: docs/runbook.md#csrwardenunissuedrequests

      # Certificates that last under two weeks are always this near their end.
      - alert: CsrWardenCertificateExpiring
        expr: >-
          min without (instance, pod) (csr_warden_soonest_expiry_seconds{job="csr-warden"}) < 14 * 86400
          unless max without (instance, pod) (csr_warden_overdue_certificates{job="csr-warden"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A Node's {{ $labels.signer }} certificate is near its end or past it, and has not been renewed.
          description: The node drops out, or its logs and metrics fail, when that ends. csr-warden certs --expiring names it.
          runbook: docs/runbook.md#csrwardencertificateexpiring

      # A replica that finds the loss as it starts has no earlier sample to increase from.
      - alert: CsrWardenRevocationLost
        expr: >-
          max without (instance, pod) (
          increase(csr_warden_lost_revocations_total{job="csr-warden"}[1h]) > 0
          or (csr_warden_lost_revocations_total{job="csr-warden"} > 0
          unless csr_warden_lost_revocations_total{job="csr-warden"} offset 1h))
        labels: {severity: critical}
        annotations:
          summary: A revocation went from the ledger with no undo, and was put back.
          description: etcd may have been restored, or a record deleted. Check that every revocation that you expect is in csr-warden certs.
          runbook: docs/runbook.md#csrwardenrevocationlost

      - alert: CsrWardenRetiredNode
        expr: max without (instance, pod) (csr_warden_retired_nodes{job="csr-warden"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A Node is still in the cluster, though its machine has left the inventory or been replaced.
          description: Its certificates work until they expire. Revoke it, or put its machine back into the inventory.
          runbook: docs/runbook.md#csrwardenretirednode

      # Nothing can withdraw a serving certificate, so an alert on those could not be cleared.
      - alert: CsrWardenRetiredCertificates
        expr: >-
          max without (instance, pod, signer, state)
          (csr_warden_certificates{job="csr-warden", signer="client", state="retired"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A client certificate still works, though its machine has left the inventory or been replaced.
          description: Whoever has that machine's disk can act as its node. csr-warden certs --retired lists them; revoke each.
          runbook: docs/runbook.md#csrwardenretiredcertificates

      # A new cluster takes a while to answer. Another hub, or an install of its own, may guard one.
      - alert: CsrWardenClusterUnguarded
        expr: >-
          max without (instance, pod) (csr_warden_hub_cluster{job="csr-warden", state=~"unguarded|unlisted|left"})
          unless on (cluster, cluster_namespace) csr_warden_hub_cluster{state=~"guarded|dropped|dry_run"}
          unless on (cluster) csr_warden_leader{cluster_namespace=""} == 1
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: Nothing guards the cluster {{ $labels.cluster }} ({{ $labels.state }}).
          description: Any token can join it or, if it is enforced, no node can. kubectl get guardedclusters -A -o wide gives the cause.
          runbook: docs/runbook.md#csrwardenclusterunguarded

      - alert: CsrWardenClusterDropped
        expr: max without (instance, pod) (csr_warden_hub_cluster{job="csr-warden", state="dropped"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No entry of the hub file fits the cluster {{ $labels.cluster }} any more.
          description: When the hub restarts, it is left enforced with no approver. Give it an entry, or run csr-warden hub leave.
          runbook: docs/runbook.md#csrwardenclusterdropped

      - alert: CsrWardenHubFailing
        expr: >-
          min without (instance, pod) (csr_warden_hub_file_valid{job="csr-warden"}) == 0
          or sum without (instance, pod, operation) (rate(csr_warden_hub_errors_total{job="csr-warden"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The hub file is bad, or the hub's calls to the management cluster keep failing.
          description: New clusters may go unguarded, or a status be stale. The log has the cause.
          runbook: docs/runbook.md#csrwardenhubfailing
