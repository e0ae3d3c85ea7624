# What to do about each is in docs/operations.md. The scrape job must be called `slotweir`.
groups:
  - name: slotweir
    rules:
      - alert: SlotweirDown
        expr: up{job="slotweir"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SlotweirNoSource
        expr: max without (source, url) (slotweir_source_connected) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no connected source."

      # A sink's lag is measured from the tip, so it is 0 when the tip itself stands still.
      - alert: SlotweirStalled
        expr: changes(slotweir_tip_slot[2m]) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has seen no new slot for minutes."

      # Finalized blocks are about 15 s old by nature.
      - alert: SlotweirLateBlocks
        expr: slotweir_block_age_seconds > 25
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Blocks are {{ $value }} s old once complete. `slotweir status` says why."

      - alert: SlotweirIntakeBacklog
        expr: slotweir_intake_bytes / slotweir_intake_capacity_bytes > 0.5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The intake queue stays {{ $value | humanizePercentage }} full."

      - alert: SlotweirSinkBacklog
        expr: |
          (slotweir_sink_queue_bytes + slotweir_sink_spool_bytes)
            / (slotweir_sink_queue_capacity_bytes + slotweir_sink_spool_capacity_bytes) > 0.5
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The queue and spool of {{ $labels.sink }} stay {{ $value | humanizePercentage }} full."

      # A sink that gathers events, as Parquet does, is allowed the slots of one flush.
      - alert: SlotweirSinkLag
        expr: slotweir_sink_lag_slots > 3 + slotweir_sink_flush_seconds / 0.4
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The sink {{ $labels.sink }} is {{ $value }} slots behind the tip."

      - alert: SlotweirDrops
        expr: |
          increase(slotweir_sink_dropped_events_total[5m]) > 0
            or increase(slotweir_sink_refused_events_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The sink {{ $labels.sink }} has lost events for good."

      - alert: SlotweirOpenGap
        expr: slotweir_open_gaps > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Open gaps with the reason {{ $labels.reason }}: {{ $value }}."

      - alert: SlotweirUndecodedCalls
        expr: increase(slotweir_plugin_undecoded_calls_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The decoder {{ $labels.plugin }} meets calls that it does not understand."

      - alert: SlotweirPluginSetAside
        expr: slotweir_plugin_set_aside == 1
        labels: { severity: critical }
        annotations:
          summary: "The plugin {{ $labels.plugin }} is set aside, so its events are missing."
