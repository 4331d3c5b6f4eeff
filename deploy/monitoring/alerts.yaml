# Alert rules for Prometheus, for one installation. docs/monitoring.md says what to scrape.
# A critical alert means that work is held up now.
groups:
  - name: outlast-services
    rules:
      - alert: OutlastServiceMissing
        expr: max by (of) (outlast_replicas) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.of }} is running.
          description: Start one, or read in its log why it stopped.
      - alert: OutlastGatewayMissing
        expr: absent(outlast_replicas)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway is scraped.
          description: If none runs, clients and agents are cut off, and jobs run on without them. Otherwise, mend the scrape.
      - alert: OutlastNoLeader
        # Only a leader that answers shows this series.
        expr: absent(outlast_queue_paused)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No task-manager answers as the leader, so no job starts.
          description: Run `outlast doctor`.
      - alert: OutlastServiceNotReady
        expr: max by (service) (outlast_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.service }} is ready.
          description: Run `outlast doctor`. If every service says so, the cause is NATS.
      - alert: OutlastReplicaNotReady
        expr: outlast_ready == 0 and on (service) max by (service) (outlast_ready) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} at {{ $labels.instance }} is not ready.
          description: Its /readyz says why.
      - alert: OutlastCanarySetAside
        expr: outlast_replica_set_aside == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: The canary of {{ $labels.service }}, version {{ $labels.version }}, makes no progress.
          description: The others have its work for now. Read its log, and stop it or give it weight 0.
      - alert: OutlastCallsFailing
        expr: |
          sum by (service, version) (rate(outlast_calls_total{code=~"Internal|Unknown|DataLoss|Unavailable"}[5m]))
            / sum by (service, version) (rate(outlast_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }}, version {{ $labels.version }}, fails {{ $value | humanizePercentage }} of its calls."
          description: Read its log, and run `outlast doctor`.
      - alert: OutlastCertificateExpiring
        expr: min by (flag) (outlast_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The certificate of --{{ $labels.flag }} has less than 14 days left.
          description: Renew it. New files are picked up with no restart.

  - name: outlast-stores
    rules:
      - alert: OutlastJournalLag
        expr: outlast_journal_lag_messages > 1000 or outlast_journal_neglect_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} at {{ $labels.instance }} does not keep up with the journal.
          description: Give it more CPU or more replicas. If it is idle, restart it.
      - alert: OutlastJournalSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(outlast_journal_commit_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit to the journal in ten takes over a second.
          description: Look at the disks of the NATS servers, and the network between them.
      - alert: OutlastHistoryLag
        expr: outlast_history_lag_messages > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The history at {{ $labels.instance }} is {{ $value }} messages behind.
          description: Unless it is rebuilding, look at its disk.
      - alert: OutlastEventsStalled
        expr: max by (partition) (outlast_events_lag_chunks) > 0 and max by (partition) (changes(outlast_events_offset[2m])) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The output in partition {{ $labels.partition }} is not processed, so its jobs cannot end.
          description: Read the logs of event-ingest, and restart the replica that is stuck. The output is safe in NATS.
      - alert: OutlastEventsLag
        expr: sum(max by (partition) (outlast_events_lag_chunks)) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: event-ingest is {{ $value }} chunks behind.
          description: Add replicas, up to 8.
      - alert: OutlastNATSLowOnRoom
        expr: min(outlast_nats_free_bytes / outlast_nats_reserve_bytes) < 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: NATS is running out of room.
          description: Raise the account's limit, grow the disk, or shorten retention.
      - alert: OutlastNATSFull
        expr: min(outlast_nats_free_bytes / outlast_nats_reserve_bytes) < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: NATS is short of room, so launches are refused.
          description: Raise the account's limit, or grow the disk.
      - alert: OutlastRedisUnreachable
        expr: outlast_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The placement at {{ $labels.instance }} cannot use Redis, so it places no job.
          description: Start Redis. It needs no data back.

  - name: outlast-work
    rules:
      - alert: OutlastNodesUnreachable
        expr: max(outlast_nodes{state="unreachable"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes whose agent is away: {{ $value }}."
          description: "`outlast nodes` names them. Start their agents, or forget those that are gone for good."
      - alert: OutlastJobsWaitingForRoom
        expr: max by (group, reason) (outlast_jobs_queued_longest_seconds{reason=~"capacity|no_node|node_limit|unavailable"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job in group {{ $labels.group }} has waited for over 30 minutes ({{ $labels.reason }}).
          description: "`outlast jobs --status pending` says why. The group may need more nodes."
      - alert: OutlastQueuePaused
        expr: max(outlast_queue_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The queue has been paused for an hour.
          description: Run `outlast resume` once the reason has passed.
      - alert: OutlastJobsEndingInError
        expr: sum(increase(outlast_jobs_ended_total{status="error"}[15m])) > 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Outlast could not run more than 5 jobs in 15 minutes.
          description: "`outlast jobs --status error` says why."
      - alert: OutlastNotificationsGivenUp
        expr: sum(increase(outlast_notifications_total{outcome="given_up"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Notifications have been given up in the last 15 minutes.
          description: "`outlast notifications --status given-up` says which, and why."
      - alert: OutlastScheduleMissed
        expr: max by (organization, schedule) (increase(outlast_schedule_occurrences_total{outcome=~"missed|refused"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: The schedule {{ $labels.schedule }} of {{ $labels.organization }} has missed a run in the last hour.
          description: "`outlast schedule show NAME` says when, and why."
