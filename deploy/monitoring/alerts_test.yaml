# For `promtool test rules`. A sample comes each minute.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: an installation that is busy and well raises nothing
    interval: 1m
    input_series:
      - {series: 'outlast_replicas{of="history"}', values: 1x90}
      - {series: outlast_queue_paused, values: 0x10 1x30 0x50}
      - {series: 'outlast_ready{service="history",instance="a"}', values: 1x38 0 1x50}
      - {series: 'outlast_replica_set_aside{service="reaper"}', values: 0x90}
      - {series: 'outlast_calls_total{service="history",code="NotFound"}', values: 0+100x90}
      - {series: 'outlast_calls_total{service="history",code="Unavailable"}', values: 0+1x90}
      - {series: 'outlast_certificate_expiry_timestamp_seconds{flag="tls-cert"}', values: 1300000x90}
      - {series: outlast_journal_lag_messages, values: 50x90}
      - {series: outlast_journal_neglect_seconds, values: 1x90}
      - {series: 'outlast_journal_commit_duration_seconds_bucket{le="0.016"}', values: 0+99x90}
      - {series: 'outlast_journal_commit_duration_seconds_bucket{le="+Inf"}', values: 0+100x90}
      - {series: outlast_history_lag_messages, values: 50x90}
      - {series: 'outlast_events_lag_chunks{partition="0"}', values: 40x90}
      - {series: 'outlast_events_offset{partition="0"}', values: 0+500x90}
      - {series: 'outlast_events_lag_chunks{partition="1"}', values: 0x90}
      - {series: 'outlast_events_offset{partition="1"}', values: 7x90}
      - {series: outlast_nats_free_bytes, values: 400x90}
      - {series: outlast_nats_reserve_bytes, values: 100x90}
      - {series: outlast_redis_up, values: 1x90}
      - {series: 'outlast_nodes{state="drained"}', values: 3x90}
      - {series: 'outlast_nodes{state="unreachable"}', values: 0x37 1x3 0x50}
      - {series: 'outlast_jobs_queued_longest_seconds{group="edge",reason="lock"}', values: 0+60x90}
      - {series: 'outlast_jobs_ended_total{status="failed"}', values: 0+10x90}
      - {series: 'outlast_jobs_ended_total{status="error"}', values: 0x30 2x60}
      - {series: 'outlast_notifications_total{outcome="given_up"}', values: 0x90}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: nothing is scraped
    interval: 1m
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="OutlastGatewayMissing",severity="critical"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="OutlastNoLeader",severity="critical"}'}

  - name: each trouble raises its own alert, once, though two gateways tell of it
    interval: 1m
    input_series:
      - {series: 'outlast_replicas{of="reaper",instance="a"}', values: 0x70}
      - {series: 'outlast_replicas{of="reaper",instance="b"}', values: 0x70}
      - {series: outlast_queue_paused, values: 1x70}
      - {series: 'outlast_ready{service="history",instance="a"}', values: 0x70}
      - {series: 'outlast_ready{service="history",instance="b"}', values: 1x70}
      - {series: 'outlast_ready{service="catalog",instance="c"}', values: 0x70}
      - {series: 'outlast_replica_set_aside{service="reaper",version="v2"}', values: 1x70}
      - {series: 'outlast_calls_total{service="history",version="v1",code="OK"}', values: 0+9000x70}
      - {series: 'outlast_calls_total{service="history",version="v2",code="OK"}', values: 0+90x70}
      - {series: 'outlast_calls_total{service="history",version="v2",code="Internal"}', values: 0+10x70}
      - {series: 'outlast_certificate_expiry_timestamp_seconds{flag="tls-cert"}', values: 1200000x70}
      - {series: 'outlast_journal_lag_messages{instance="a"}', values: 5000x70}
      - {series: 'outlast_journal_neglect_seconds{instance="b"}', values: 60x70}
      - {series: 'outlast_journal_commit_duration_seconds_bucket{le="1.024"}', values: 0+50x70}
      - {series: 'outlast_journal_commit_duration_seconds_bucket{le="+Inf"}', values: 0+100x70}
      - {series: outlast_history_lag_messages, values: 5000x70}
      - {series: 'outlast_events_lag_chunks{partition="0"}', values: 20000x70}
      - {series: 'outlast_events_offset{partition="0"}', values: 0+500x70}
      - {series: 'outlast_events_lag_chunks{partition="1"}', values: 1x70}
      - {series: 'outlast_events_offset{partition="1"}', values: 7x70}
      - {series: outlast_nats_free_bytes, values: 90x70}
      - {series: outlast_nats_reserve_bytes, values: 100x70}
      - {series: outlast_redis_up, values: 0x70}
      - {series: 'outlast_nodes{state="unreachable",instance="a"}', values: 2x70}
      - {series: 'outlast_nodes{state="unreachable",instance="b"}', values: 2x70}
      - {series: 'outlast_jobs_queued_longest_seconds{group="edge",reason="capacity"}', values: 0+60x70}
      - {series: 'outlast_jobs_ended_total{status="error"}', values: 0+1x70}
      - {series: 'outlast_notifications_total{outcome="given_up"}', values: 0x60 1x10}
      - {series: 'outlast_schedule_occurrences_total{organization="ops",schedule="patch",outcome="missed",instance="a"}', values: 0x60 1x10}
      - {series: 'outlast_schedule_occurrences_total{organization="ops",schedule="patch",outcome="missed",instance="b"}', values: 0x60 1x10}
      - {series: 'outlast_schedule_occurrences_total{organization="ops",schedule="scan",outcome="launched"}', values: 0+1x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="OutlastServiceMissing"}'}
          - {value: 1, labels: '{alertname="OutlastServiceNotReady"}'}
          - {value: 1, labels: '{alertname="OutlastReplicaNotReady"}'}
          - {value: 1, labels: '{alertname="OutlastCanarySetAside"}'}
          - {value: 1, labels: '{alertname="OutlastCallsFailing"}'}
          - {value: 1, labels: '{alertname="OutlastCertificateExpiring"}'}
          - {value: 2, labels: '{alertname="OutlastJournalLag"}'}
          - {value: 1, labels: '{alertname="OutlastJournalSlow"}'}
          - {value: 1, labels: '{alertname="OutlastHistoryLag"}'}
          - {value: 1, labels: '{alertname="OutlastEventsStalled"}'}
          - {value: 1, labels: '{alertname="OutlastEventsLag"}'}
          - {value: 1, labels: '{alertname="OutlastNATSLowOnRoom"}'}
          - {value: 1, labels: '{alertname="OutlastNATSFull"}'}
          - {value: 1, labels: '{alertname="OutlastRedisUnreachable"}'}
          - {value: 1, labels: '{alertname="OutlastNodesUnreachable"}'}
          - {value: 1, labels: '{alertname="OutlastJobsWaitingForRoom"}'}
          - {value: 1, labels: '{alertname="OutlastQueuePaused"}'}
          - {value: 1, labels: '{alertname="OutlastJobsEndingInError"}'}
          - {value: 1, labels: '{alertname="OutlastNotificationsGivenUp"}'}
          - {value: 1, labels: '{alertname="OutlastScheduleMissed"}'}
    alert_rule_test:
      - alertname: OutlastCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, service: history, version: v2}
            exp_annotations:
              summary: history, version v2, fails 10% of its calls.
              description: Read its log, and run `outlast doctor`.
      - alertname: OutlastNodesUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Nodes whose agent is away: 2."
              description: "`outlast nodes` names them. Start their agents, or forget those that are gone for good."
