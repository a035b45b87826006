# promtool test rules alerts_test.yml
# In each test the instance "sick" must raise the alert, and "well" must not.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="pooler",instance="sick"}', values: '0x30'}
      - {series: 'up{job="pooler",instance="well"}', values: '1x30'}
    alert_rule_test:
      - alertname: PoolerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, job: pooler}
            exp_annotations:
              summary: The pooler does not answer scrapes.
  - interval: 1m
    input_series:
      - {series: 'pooler_pool_max_wait_seconds{database="app",instance="sick"}', values: '5x30'}
      - {series: 'pooler_pool_max_wait_seconds{database="app",instance="well"}', values: '0.5x30'}
    alert_rule_test:
      - alertname: PoolerClientsWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, database: app}
            exp_annotations:
              summary: Clients of app wait over a second for a server connection. See SHOW ADVICE and SHOW HOLDERS.
  - interval: 1m
    input_series:
      - {series: 'pooler_timeouts_total{setting="query_wait_timeout",instance="sick"}', values: '0+1x30'}
      - {series: 'pooler_timeouts_total{setting="query_wait_timeout",instance="well"}', values: '7x30'}
    alert_rule_test:
      - alertname: PoolerWaitTimeouts
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, setting: query_wait_timeout}
            exp_annotations:
              summary: Clients have been disconnected for want of a server connection. See SHOW ADVICE.
  - interval: 1m
    input_series:
      - {series: 'pooler_held_seconds_total{database="app",state="idle_in_transaction",instance="sick"}', values: '0+300x30'}
      - {series: 'pooler_held_seconds_total{database="app",state="idle_in_transaction",instance="well"}', values: '0+300x30'}
      - {series: 'pooler_held_seconds_total{database="app",state="active",instance="sick"}', values: '0+10x30'}
      - {series: 'pooler_held_seconds_total{database="app",state="active",instance="well"}', values: '0+600x30'}
    alert_rule_test:
      - alertname: PoolerIdleInTransaction
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, database: app}
            exp_annotations:
              summary: The server connections of app are mostly idle in transactions. See SHOW HOLDERS.
  - interval: 1m
    input_series:
      - {series: 'pooler_pinned_connections{database="app",instance="sick"}', values: '9x30'}
      - {series: 'pooler_pinned_connections{database="app",instance="well"}', values: '2x30'}
      - {series: 'pooler_pool_size_connections{database="app",user="ann",instance="sick"}', values: '20x30'}
      - {series: 'pooler_pool_size_connections{database="app",user="ann",instance="well"}', values: '20x30'}
    alert_rule_test:
      - alertname: PoolerManyPins
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, database: app}
            exp_annotations:
              summary: Pins keep much of the pools of app. See SHOW PINS.
  - interval: 1m
    input_series:
      - {series: 'pooler_budget_demand_connections{server="db:5432",instance="sick"}', values: '60x30'}
      - {series: 'pooler_budget_demand_connections{server="db:5432",instance="well"}', values: '40x30'}
      - {series: 'pooler_budget_allowed_connections{server="db:5432",instance="sick"}', values: '40x30'}
      - {series: 'pooler_budget_allowed_connections{server="db:5432",instance="well"}', values: '40x30'}
    alert_rule_test:
      - alertname: PoolerBudgetExhausted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, server: 'db:5432'}
            exp_annotations:
              summary: The pools want more connections than db:5432 has left. See SHOW BUDGET.
  - interval: 1m
    input_series:
      - {series: 'pooler_client_connections{instance="sick"}', values: '95x30'}
      - {series: 'pooler_client_connections{instance="well"}', values: '80x30'}
      - {series: 'pooler_max_client_connections{instance="sick"}', values: '100x30'}
      - {series: 'pooler_max_client_connections{instance="well"}', values: '100x30'}
    alert_rule_test:
      - alertname: PoolerClientLimitNear
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: Over 90% of max_client_conn is in use.
  - interval: 1m
    input_series:
      - {series: 'pooler_server_login_failures_total{instance="sick"}', values: '0+4x30'}
      - {series: 'pooler_server_login_failures_total{instance="well"}', values: '0x18 3x11'}
    alert_rule_test:
      - alertname: PoolerServerLoginsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: Server connections keep failing to open. The log has the reason.
  - interval: 1m
    input_series:
      - {series: 'pooler_client_errors_total{cause="authentication",instance="sick"}', values: '0+60x30'}
      - {series: 'pooler_client_errors_total{cause="authentication",instance="well"}', values: '0+1x30'}
    alert_rule_test:
      - alertname: PoolerClientErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, cause: authentication}
            exp_annotations:
              summary: Clients keep being refused or disconnected (authentication). The log has each one.
  - interval: 1m
    input_series:
      - {series: 'pooler_host_up{database="shop",address="db2:5432"}', values: '0x30'}
      - {series: 'pooler_host_up{database="shop",address="db3:5432"}', values: '1x30'}
      - {series: 'pooler_host_lag_seconds{database="shop",address="db3:5432"}', values: '0+60x30'}
      - {series: 'pooler_host_lag_seconds{database="shop",address="db4:5432"}', values: '2x30'}
    alert_rule_test:
      - alertname: PoolerHostDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop, address: 'db2:5432'}
            exp_annotations:
              summary: The host db2:5432 of shop does not answer. See SHOW HOSTS.
      - alertname: PoolerStandbyBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop, address: 'db3:5432'}
            exp_annotations:
              summary: The standby db3:5432 of shop is over 30 s behind. See SHOW HOSTS.
  - interval: 1m
    input_series:
      - {series: 'pooler_diagnosis_severity{database="app",diagnosis="blocked",instance="sick"}', values: '2x30'}
      - {series: 'pooler_diagnosis_severity{database="app",diagnosis="blocked",instance="well"}', values: '1x30'}
    alert_rule_test:
      - alertname: PoolerFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, database: app}
            exp_annotations:
              summary: Clients of app are refused, or nothing moves. SHOW ADVICE has the cause.
  - interval: 1m
    input_series:
      - {series: 'pooler_database_paused{database="app",instance="sick"}', values: '1x30'}
      - {series: 'pooler_database_paused{database="app",instance="well"}', values: '0x30'}
    alert_rule_test:
      - alertname: PoolerPaused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, database: app}
            exp_annotations:
              summary: The database app is still paused. Run RESUME.
  - interval: 1m
    input_series:
      - {series: 'pooler_config_last_reload_successful{instance="sick"}', values: '0x30'}
      - {series: 'pooler_config_last_reload_successful{instance="well"}', values: '1x30'}
    alert_rule_test:
      - alertname: PoolerReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: The latest reload has failed, so the earlier configuration is in force. The log has the reason.
  - interval: 1m
    input_series:
      - {series: 'pooler_tls_certificate_expiry_timestamp_seconds{setting="client_tls_cert_file",instance="sick"}', values: '86400x90'}
      - {series: 'pooler_tls_certificate_expiry_timestamp_seconds{setting="client_tls_cert_file",instance="well"}', values: '8640000x90'}
    alert_rule_test:
      - alertname: PoolerCertificateExpiring
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, setting: client_tls_cert_file}
            exp_annotations:
              summary: The certificate in client_tls_cert_file expires within 14 days. Replace it, and reload.
