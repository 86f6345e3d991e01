# Run with `promtool test rules`. In each case all is quiet at first, and then one alert fires.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x5 stale}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 9m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcMetricsMissing", alertstate="firing", severity="critical"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up{instance="a"}', values: 1x30}
      - {series: 'recalc_database_up{instance="b"}', values: 1x4 0x10}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcDatabaseDown", alertstate="firing", severity="critical"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_redis_up', values: 1x4 0x10}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcRedisDown", alertstate="firing", severity="critical"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_workers', values: 2x4 0x10}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcNoWorkers", alertstate="firing", severity="critical"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_oldest_stale_seconds{recalc_job="totals", lane="bulk"}', values: 900x30}
      - {series: 'recalc_oldest_stale_seconds{recalc_job="totals", lane="live"}', values: 1x4 70+60x10}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcEditsStuck", alertstate="firing", recalc_job="totals", severity="critical"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_capacity{recalc_job="totals"}', values: 10000x30}
      - {series: 'recalc_pending{recalc_job="totals"}', values: 2000x10 2500+500x10}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 18m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcBacklogGrowing", alertstate="firing", recalc_job="totals", severity="warning"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_capacity{recalc_job="totals"}', values: 10000x30}
      - {series: 'recalc_pending{recalc_job="totals"}', values: 10000x30}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 6m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcBacklogGrowing", alertstate="firing", recalc_job="totals", severity="warning"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_refused_total{recalc_job="totals"}', values: 0x5 1x10}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcEditsRefused", alertstate="firing", recalc_job="totals", severity="critical"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_overflowed_total{recalc_job="totals"}', values: 7x5 9x10}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcBacklogOverflowing", alertstate="firing", recalc_job="totals", severity="warning"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_parked_rows{recalc_job="totals"}', values: 3x30}
    promql_expr_test:
      - {eval_time: 14m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 16m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcRowsParked", alertstate="firing", recalc_job="totals", severity="warning"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'orders_tax_calls_paused', values: 0 1 0 1 1 0 1 1 1}
    promql_expr_test:
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="TaxCallsPaused", alertstate="firing", severity="critical"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x1700}
      - {series: 'recalc_audit_finished_timestamp_seconds{recalc_job="totals"}', values: 3600x1700}
    promql_expr_test:
      - {eval_time: 26h59m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 27h1m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcAuditOverdue", alertstate="firing", recalc_job="totals", severity="warning"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x1700}
      - {series: 'recalc_audit_finished_timestamp_seconds{recalc_job="totals"}', values: 0x1700}
    promql_expr_test:
      - {eval_time: 25h59m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 26h1m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcAuditNeverFinished", alertstate="firing", recalc_job="totals", severity="warning"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_audit_unrepaired_rows{recalc_job="totals"}', values: 0x5 2x5}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcAuditLeftDrift", alertstate="firing", recalc_job="totals", severity="warning"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'orders_webhook_healthy{endpoint="mail"}', values: 0x30}
      - {series: 'orders_webhook_healthy{endpoint="reports"}', values: 0x9 1 0x19}
      - {series: 'orders_webhooks_total{outcome="failed"}', values: 0+5x30}
      - {series: 'orders_webhooks_total{outcome="dropped"}', values: 0x18 3x11}
    promql_expr_test:
      - {eval_time: 14m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 20m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="WebhookEndpointFailing", alertstate="firing", endpoint="mail", severity="warning"}'
            value: 1
          - labels: 'ALERTS{alertname="WebhookEventsDropped", alertstate="firing", severity="critical"}'
            value: 1

  - interval: 1m
    input_series:
      - {series: 'recalc_database_up', values: 1x30}
      - {series: 'recalc_inbox_oldest_seconds{recalc_job="totals"}', values: 0x4 70+60x20}
      - {series: 'recalc_triggers_installed{recalc_job="totals"}', values: 1x4 0x20}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 16m
        expr: 'ALERTS{alertstate="firing"}'
        exp_samples:
          - labels: 'ALERTS{alertname="RecalcInboxStuck", alertstate="firing", recalc_job="totals", severity="critical"}'
            value: 1
          - labels: 'ALERTS{alertname="RecalcTriggersMissing", alertstate="firing", recalc_job="totals", severity="critical"}'
            value: 1
