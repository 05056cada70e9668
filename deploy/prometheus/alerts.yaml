# Examples, for Prometheus' `rule_files`. They expect the scrape job to be named slipway. See docs/how-to/monitor.md.
# Every server reports the same figures from the records, so those take max(). A gateway's are its own, and take sum().
groups:
  - name: slipway
    rules:
      - alert: SlipwayServerDown
        expr: up{job="slipway"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: '{{ $labels.instance }} does not answer' }
      - alert: SlipwayDatabaseDown
        expr: slipway_records_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: '{{ $labels.instance }} cannot read the database' }
      - alert: SlipwayTemporalDown
        expr: slipway_temporal_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: '{{ $labels.instance }} cannot reach Temporal' }
      - alert: SlipwayNoWorker
        expr: max(slipway_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: No worker takes work }
      - alert: SlipwayModelUnhealthy
        expr: max(slipway_models_unhealthy) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: 'Deployed models with no working engine: {{ $value }}' }
      - alert: SlipwayGatewayErrors
        expr: >
          sum by (submission_id) (rate(slipway_gateway_requests_total{outcome=~"engine_error|model_unavailable|timeout|queue_full|internal"}[5m]))
          / sum by (submission_id) (rate(slipway_gateway_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations: { summary: 'Over 5% of the requests to {{ $labels.submission_id }} fail' }
      - alert: SlipwayGatewaySlow
        expr: >
          histogram_quantile(0.9, sum by (submission_id, le) (rate(slipway_gateway_request_duration_seconds_bucket[5m]))) > 10
        for: 10m
        labels: { severity: warning }
        annotations: { summary: 'The p90 latency of {{ $labels.submission_id }} is over 10 s' }
      - alert: SlipwayQueueStuck
        expr: max by (kind) (slipway_queue_longest_wait_seconds) > 3600
        labels: { severity: warning }
        annotations: { summary: 'A run has waited over an hour for a {{ $labels.kind }}. See slipway capacity' }
      - alert: SlipwayStageFailing
        expr: max by (stage) (increase(slipway_stage_outcomes_total{outcome="failed", stage=~"convert|deploy"}[1h])) > 3
        labels: { severity: warning }
        annotations: { summary: '{{ $labels.stage }} has failed more than 3 times in an hour' }
      - alert: SlipwayReclaiming
        expr: max by (kind) (increase(slipway_reclaimed_total{kind!="artifact"}[1h])) > 0
        labels: { severity: info }
        annotations: { summary: 'The reconciler had to take back a thing of the kind {{ $labels.kind }}' }
      - alert: SlipwayWebhookUndelivered
        expr: max(increase(slipway_webhooks_undelivered_total[1h])) > 0
        labels: { severity: warning }
        annotations: { summary: A webhook delivery was given up. The worker's log says why }
      - alert: SlipwayLeftPaused
        expr: max(slipway_paused) == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: Slipway is paused and frees no orphan. slipway doctor says why }
