# Alert rules for a Prometheus that scrapes "snapferry server", or every worker of a fleet, as the job "snapferry".
# All workers report the same schedules, so each rule aggregates over instances. An ended series is NaN, and matches none.
groups:
  - name: snapferry
    rules:
      - alert: SnapferryDown
        expr: absent(up{job="snapferry"} == 1)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No snapferry server or worker answers, so no schedule runs.
          description: Check the service with "systemctl status snapferry-server".

      - alert: SnapferryScheduleOverdue
        # Set the 12 hours above the duration of your longest run.
        expr: time() - max by (kind, name) (snapferry_due_timestamp_seconds) > 12 * 3600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.name }} has not passed for over 12 hours since it was due.
          description: It fails, hangs, is paused or has no worker. See "snapferry policy list".

      - alert: SnapferryRunFailed
        expr: max by (kind, name) (snapferry_last_run_failed) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The last run of the {{ $labels.kind }} {{ $labels.name }} failed.
          description: See "snapferry status policy-{{ $labels.name }}".

      - alert: SnapferryBackupFailing
        expr: max by (name, source_cluster, table, destination) (snapferry_backup_consecutive_failures) >= 2
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The last {{ $value }} backups of {{ $labels.table }} to {{ $labels.destination }} failed.
          description: See "snapferry status policy-{{ $labels.name }}".

      - alert: SnapferryDrillFailed
        expr: max by (name, source_cluster, table, destination) (snapferry_drill_passed) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The last drill of {{ $labels.table }} in {{ $labels.destination }} failed.
          description: See "snapferry status policy-{{ $labels.name }}" and the drill's audit report.

  # Only the process that runs an archiver reports it.
  - name: snapferry-wal
    rules:
      - alert: SnapferryWalLagging
        expr: max by (source_cluster, table, destination) (snapferry_wal_lag_seconds) > 120
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The log of {{ $labels.table }} in {{ $labels.destination }} trails by {{ $value | humanizeDuration }}.
          description: See "snapferry wal status" and the archiver's run in "snapferry status".

      - alert: SnapferryWalGap
        expr: time() - max by (source_cluster, table, destination) (snapferry_wal_last_gap_timestamp_seconds) < 6 * 3600
        labels: { severity: warning }
        annotations:
          summary: The log of {{ $labels.table }} in {{ $labels.destination }} has a gap that cannot be restored.
          description: '"snapferry wal status" gives its cause, and shows whether a new base backup has ended it.'

      - alert: SnapferryWalRetentionHigh
        expr: max by (source_cluster, destination) (snapferry_wal_retained_ratio) > 0.5
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The cluster retains over half of the WALs that the archiver to {{ $labels.destination }} allows.
          description: At the limit the archiver discards them, which leaves a gap.

      - alert: SnapferryWalArchiverMissing
        # A table that was stopped reports 0. A process that has died reports nothing.
        expr: >
          count by (source_cluster, table, destination) (last_over_time((snapferry_wal_archiving >= 0)[1d:5m]) == 1)
          unless count by (source_cluster, table, destination) (last_over_time((snapferry_wal_archiving >= 0)[1d:5m]) == 0)
          unless count by (source_cluster, table, destination) (snapferry_wal_archiving == 1)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No process archives {{ $labels.table }} to {{ $labels.destination }}, and its peer retains WALs without a limit.
          description: Start a worker or repeat "snapferry wal start". To free the cluster, run "snapferry wal stop".
