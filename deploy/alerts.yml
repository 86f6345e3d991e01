# Prometheus alert rules. Every web host reports the same figures, hence `max` throughout.
groups:
  - name: order-recalc
    rules:
      - alert: RecalcMetricsMissing
        expr: absent(recalc_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No web host answers /metrics, so the other alerts are blind.

      - alert: RecalcDatabaseDown
        expr: min(recalc_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A web host cannot reach the database, so it accepts no edits.

      - alert: RecalcRedisDown
        expr: min(recalc_redis_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A web host cannot reach Redis. Edits are saved, but may not be recalculated.

      - alert: RecalcNoWorkers
        expr: max(recalc_workers) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is running. Edits are saved, but not recalculated.

      - alert: RecalcEditsStuck
        expr: max by (recalc_job) (recalc_oldest_stale_seconds{lane="live"}) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A live edit has waited over a minute. `recalc status` names the cause.

      - alert: RecalcInboxStuck
        expr: max by (recalc_job) (recalc_inbox_oldest_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A write has waited over a minute in the inbox. `recalc status` names the cause.

      - alert: RecalcTriggersMissing
        expr: min by (recalc_job) (recalc_triggers_installed) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Writes may go unnoticed, as triggers are missing or out of date. Run `migrate`.

      - alert: RecalcBacklogGrowing
        # Past a tenth of capacity, and either rising or pinned near the top.
        expr: |
          max by (recalc_job) (recalc_pending / recalc_capacity) > 0.1
          and (
            max by (recalc_job) (deriv(recalc_pending[5m])) > 0
            or max by (recalc_job) (recalc_pending / recalc_capacity) > 0.9
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Edits arrive faster than they are recalculated. Add workers.

      - alert: RecalcEditsRefused
        expr: max by (recalc_job) (increase(recalc_refused_total[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The backlog is full, and edits are being refused.

      - alert: RecalcBacklogOverflowing
        expr: max by (recalc_job) (increase(recalc_overflowed_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The backlog is full, so edits are slower and are not debounced.

      - alert: RecalcRowsParked
        expr: max by (recalc_job) (recalc_parked_rows) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some rows cannot be computed. `recalc status` groups them by cause.

      - alert: TaxCallsPaused
        expr: max(max_over_time(orders_tax_calls_paused[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Calls to the tax service keep failing. `recalc status` has its answer.

      - alert: RecalcAuditOverdue
        expr: time() - (max by (recalc_job) (recalc_audit_finished_timestamp_seconds) > 0) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: No audit has finished in 26 hours.

      - alert: RecalcAuditNeverFinished
        expr: max by (recalc_job) (recalc_audit_finished_timestamp_seconds) == 0
        for: 26h
        labels: {severity: warning}
        annotations:
          summary: No audit has finished in the first 26 hours.

      - alert: RecalcAuditLeftDrift
        expr: max by (recalc_job) (recalc_audit_unrepaired_rows) > 0
        labels: {severity: warning}
        annotations:
          summary: The last audit left wrong results in place. Run `recalc audit --repair`.

      - alert: WebhookEndpointFailing
        expr: min by (endpoint) (orders_webhook_healthy) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A webhook endpoint is failing or disabled. Its events wait until they are pruned.

      - alert: WebhookEventsDropped
        expr: max(increase(orders_webhooks_total{outcome="dropped"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: Events were pruned before an endpoint took them, so its receiver has missed changes.
