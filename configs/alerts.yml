# Prometheus alert rules. PoolerDown expects the scrape job to be named pooler.
groups:
  - name: pooler
    rules:
      - alert: PoolerDown
        expr: up{job="pooler"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The pooler does not answer scrapes.
      - alert: PoolerClientsWaiting
        expr: pooler_pool_max_wait_seconds > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Clients of {{ $labels.database }} wait over a second for a server connection. See SHOW ADVICE and SHOW HOLDERS.
      - alert: PoolerWaitTimeouts
        expr: increase(pooler_timeouts_total{setting="query_wait_timeout"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Clients have been disconnected for want of a server connection. See SHOW ADVICE.
      - alert: PoolerIdleInTransaction
        expr: |
          sum without (state) (rate(pooler_held_seconds_total{state="idle_in_transaction"}[5m])) > 1
          and
          sum without (state) (rate(pooler_held_seconds_total{state="idle_in_transaction"}[5m]))
            > 0.8 * sum without (state) (rate(pooler_held_seconds_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The server connections of {{ $labels.database }} are mostly idle in transactions. See SHOW HOLDERS.
      - alert: PoolerManyPins
        expr: pooler_pinned_connections >= 0.4 * (sum without (user) (pooler_pool_size_connections) > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pins keep much of the pools of {{ $labels.database }}. See SHOW PINS.
      - alert: PoolerBudgetExhausted
        expr: pooler_budget_demand_connections > pooler_budget_allowed_connections
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The pools want more connections than {{ $labels.server }} has left. See SHOW BUDGET.
      - alert: PoolerClientLimitNear
        expr: pooler_client_connections > 0.9 * pooler_max_client_connections
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of max_client_conn is in use.
      - alert: PoolerServerLoginsFailing
        expr: increase(pooler_server_login_failures_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Server connections keep failing to open. The log has the reason.
      - alert: PoolerClientErrors
        expr: rate(pooler_client_errors_total{cause!~"shutdown|timeout"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Clients keep being refused or disconnected ({{ $labels.cause }}). The log has each one.
      - alert: PoolerHostDown
        expr: pooler_host_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The host {{ $labels.address }} of {{ $labels.database }} does not answer. See SHOW HOSTS.
      - alert: PoolerStandbyBehind
        expr: pooler_host_lag_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The standby {{ $labels.address }} of {{ $labels.database }} is over 30 s behind. See SHOW HOSTS.
      - alert: PoolerFailing
        expr: max without (diagnosis) (pooler_diagnosis_severity) == 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Clients of {{ $labels.database }} are refused, or nothing moves. SHOW ADVICE has the cause.
      - alert: PoolerPaused
        expr: pooler_database_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The database {{ $labels.database }} is still paused. Run RESUME.
      - alert: PoolerReloadFailed
        expr: pooler_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The latest reload has failed, so the earlier configuration is in force. The log has the reason.
      - alert: PoolerCertificateExpiring
        expr: pooler_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate in {{ $labels.setting }} expires within 14 days. Replace it, and reload.
