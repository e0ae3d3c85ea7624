# promtool test rules alerts.test.yml
# In each case the instance `bad` must fire, and no other.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a daemon that is down, and not one missed scrape
    interval: 1m
    input_series:
      - { series: 'up{job="slotweir", instance="bad"}', values: 0x9 }
      - { series: 'up{job="slotweir", instance="good"}', values: 1 1 1 0 1 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="SlotweirDown", instance="bad"}', value: 1 }

  - name: no source, and not one of two
    interval: 1m
    input_series:
      - { series: 'slotweir_source_connected{instance="bad", source="0"}', values: 0x9 }
      - { series: 'slotweir_source_connected{instance="good", source="0"}', values: 0x9 }
      - { series: 'slotweir_source_connected{instance="good", source="1"}', values: 1x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="SlotweirNoSource", instance="bad"}', value: 1 }

  - name: a tip that stands, and late blocks
    interval: 1m
    input_series:
      - { series: 'slotweir_tip_slot{instance="bad"}', values: 5x9 }
      - { series: 'slotweir_tip_slot{instance="good"}', values: 5+150x9 }
      - { series: 'slotweir_block_age_seconds{instance="bad"}', values: 40x9 }
      - { series: 'slotweir_block_age_seconds{instance="good"}', values: 15x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="SlotweirStalled", instance="bad"}', value: 1 }
          - { labels: '{alertname="SlotweirLateBlocks", instance="bad"}', value: 1 }

  - name: sustained depth, and not a burst
    interval: 1m
    input_series:
      - { series: 'slotweir_intake_bytes{instance="bad"}', values: 60x9 }
      - { series: 'slotweir_intake_capacity_bytes{instance="bad"}', values: 100x9 }
      - { series: 'slotweir_intake_bytes{instance="good"}', values: 90 90 0 90 90 }
      - { series: 'slotweir_intake_capacity_bytes{instance="good"}', values: 100x9 }
      - { series: 'slotweir_sink_queue_bytes{instance="bad"}', values: 10x9 }
      - { series: 'slotweir_sink_spool_bytes{instance="bad"}', values: 50x9 }
      - { series: 'slotweir_sink_queue_capacity_bytes{instance="bad"}', values: 10x9 }
      - { series: 'slotweir_sink_spool_capacity_bytes{instance="bad"}', values: 90x9 }
      - { series: 'slotweir_sink_queue_bytes{instance="good"}', values: 10x9 }
      - { series: 'slotweir_sink_spool_bytes{instance="good"}', values: 30x9 }
      - { series: 'slotweir_sink_queue_capacity_bytes{instance="good"}', values: 10x9 }
      - { series: 'slotweir_sink_spool_capacity_bytes{instance="good"}', values: 90x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="SlotweirIntakeBacklog", instance="bad"}', value: 1 }
          - { labels: '{alertname="SlotweirSinkBacklog", instance="bad"}', value: 1 }

  - name: a lag of 4, and not of 3 or within a flush
    interval: 1m
    input_series:
      - { series: 'slotweir_sink_lag_slots{instance="bad"}', values: 4x9 }
      - { series: 'slotweir_sink_flush_seconds{instance="bad"}', values: 0x9 }
      - { series: 'slotweir_sink_lag_slots{instance="good"}', values: 3x9 }
      - { series: 'slotweir_sink_flush_seconds{instance="good"}', values: 0x9 }
      - { series: 'slotweir_sink_lag_slots{instance="parquet"}', values: 150x9 }
      - { series: 'slotweir_sink_flush_seconds{instance="parquet"}', values: 60x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="SlotweirSinkLag", instance="bad"}', value: 1 }

  - name: one dropped event, and then one refused
    interval: 1m
    input_series:
      - { series: 'slotweir_sink_dropped_events_total{instance="bad", lane="low"}', values: 0 0 1x20 }
      - { series: 'slotweir_sink_refused_events_total{instance="bad"}', values: 0x12 1x9 }
      - { series: 'slotweir_sink_dropped_events_total{instance="good", lane="low"}', values: 7x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="SlotweirDrops", instance="bad"}', value: 1 }
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - { labels: '{alertname="SlotweirDrops", instance="bad"}', value: 1 }

  - name: a gap that stays open, and not one that repair closes
    interval: 1m
    input_series:
      - { series: 'slotweir_open_gaps{instance="bad"}', values: 1x9 }
      - { series: 'slotweir_open_gaps{instance="good"}', values: 0 0 0 1 0 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="SlotweirOpenGap", instance="bad"}', value: 1 }

  - name: undecoded calls, and not the reset of a reload
    interval: 1m
    input_series:
      - { series: 'slotweir_plugin_undecoded_calls_total{instance="bad"}', values: 0 0 0 1 }
      - { series: 'slotweir_plugin_undecoded_calls_total{instance="good"}', values: 9 9 0 0 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="SlotweirUndecodedCalls", instance="bad"}', value: 1 }

  - name: a plugin set aside
    interval: 1m
    input_series:
      - { series: 'slotweir_plugin_set_aside{instance="bad"}', values: 0 1 }
      - { series: 'slotweir_plugin_set_aside{instance="good"}', values: 0 0 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - { labels: '{alertname="SlotweirPluginSetAside", instance="bad"}', value: 1 }
