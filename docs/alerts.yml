# Prometheus alert rules for fairgate. monitoring.md says how to load them.
groups:
  - name: fairgate
    rules:
      - alert: FairgateDown
        expr: up{job="fairgate"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "fairgate at {{ $labels.instance }} does not answer." }
      - alert: FairgateBackendDown
        expr: fairgate_backend_up == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "The server behind {{ $labels.instance }} does not answer." }
      - alert: FairgateKeyValueStoreClosed
        expr: fairgate_kv_open == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The key-value store of {{ $labels.instance }} is not open; see its log." }
      - alert: FairgatePoolExhausted
        expr: fairgate_pool_waiting > 0 and fairgate_pool_lent >= fairgate_pool_size
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Clients of {{ $labels.instance }} wait for backend connections." }
      - alert: FairgateEnforcementOff
        expr: fairgate_enforcing == 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "Enforcement has been off for an hour; `fairgate enforce status` says why." }
      - alert: FairgateTenantBanned
        expr: increase(fairgate_bans_total[5m]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.tenant }} was banned for slow statements; see `fairgate why`." }
      - alert: FairgateTenantNearLimit
        expr: fairgate_nearest_limit_ratio >= 0.8
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.tenant }} is at {{ $value | humanizePercentage }} of {{ $labels.limit }}." }
      - alert: FairgateTenantRefused
        expr: sum by (instance, tenant) (rate(fairgate_refusals_total{blame="quota"}[5m])) > 1
        for: 10m
        labels: { severity: info }
        annotations: { summary: "{{ $labels.tenant }} has {{ $value | humanize }} statements refused a second." }
      - alert: FairgateTenantDominates
        expr: >-
          rate(fairgate_work_seconds_total[5m]) > 1 and rate(fairgate_work_seconds_total[5m])
          > on (instance) group_left 0.8 * sum by (instance) (rate(fairgate_work_seconds_total[5m]))
        for: 10m
        labels: { severity: info }
        annotations: { summary: "{{ $labels.tenant }} makes over 80% of the work, and more than a core's." }
      - alert: FairgateBypassed
        expr: rate(fairgate_bypass_busy_seconds_total[5m]) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.account }} loads the server without passing through fairgate." }
