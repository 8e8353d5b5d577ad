# Prometheus alert rules for the catalog's `metrics_file`.
groups:
  - name: orphan-sweep
    rules:
      # Every host that shares a ledger writes the same numbers; the freshest file counts.
      - alert: OrphanSweepNotVerified
        expr: time() - max by (sweep) (orphan_sweep_last_verified_timestamp_seconds) > 26 * 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sweep }} has had no verified run for 26 hours"
          action: orphan-sweep status

      - alert: OrphanSweepMetricsMissing
        expr: absent(orphan_sweep_last_verified_timestamp_seconds)
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: The sweep's metrics file is not being read

      - alert: OrphanSweepBlocked
        expr: orphan_sweep_last_run_state{state="blocked"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sweep }} is blocked and needs a person"
          action: orphan-sweep status

      - alert: OrphanSweepRising
        expr: orphan_sweep_rising == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sweep }} finds more orphans than in the last quarter"
          action: orphan-sweep report

      - alert: OrphanSweepUncataloguedTable
        expr: orphan_sweep_uncatalogued_columns > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sweep }} saw a table with keys that no target covers"
          action: orphan-sweep check

      - alert: OrphanSweepRequestFailed
        expr: orphan_sweep_requests{state="failed"} > 0
        labels: {severity: critical}
        annotations:
          summary: "An erasure request of {{ $labels.sweep }} has failed"
          action: orphan-sweep status

      - alert: OrphanSweepRequestOverdue
        expr: orphan_sweep_overdue_requests > 0
        labels: {severity: critical}
        annotations:
          summary: "An erasure request of {{ $labels.sweep }} is past its deadline"
          action: orphan-sweep status

      - alert: OrphanSweepRequestOld
        expr: time() - orphan_sweep_oldest_open_request_timestamp_seconds > 21 * 86400
        labels: {severity: warning}
        annotations:
          summary: "An erasure request of {{ $labels.sweep }} has been open for three weeks"
          action: orphan-sweep status
