rule_files: [../../../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'fairgate_backend_up{instance="a"}', values: 1 1 0 0 0 }
      - { series: 'fairgate_bans_total{instance="a",tenant="shop"}', values: 0 0 0 1 1 }
      - { series: 'fairgate_work_seconds_total{instance="a",tenant="shop"}', values: 0+90x20 }
      - { series: 'fairgate_work_seconds_total{instance="a",tenant="blog"}', values: 0+6x20 }
      - { series: 'fairgate_nearest_limit_ratio{instance="a",tenant="blog",limit="max_bytes"}', values: 0.85x20 }
      - { series: 'fairgate_nearest_limit_ratio{instance="a",tenant="shop",limit="max_bytes"}', values: 0.79x20 }
    promql_expr_test:
      - expr: count by (alertname, tenant) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, tenant) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="FairgateBackendDown"}', value: 1 }
          - { labels: '{alertname="FairgateTenantBanned",tenant="shop"}', value: 1 }
      - expr: count by (alertname, tenant) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="FairgateTenantDominates",tenant="shop"}', value: 1 }
          - { labels: '{alertname="FairgateTenantNearLimit",tenant="blog"}', value: 1 }
