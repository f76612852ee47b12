# Example Prometheus rules for the metrics that huddled writes to MetricsFile=.
groups:
  - name: huddle
    rules:
      # Rank a fleet's services with: topk(10, name:huddle_group_lost_cpus:sum)
      - record: name:huddle_group_lost_cpus:sum
        expr: |
          sum by (name) (
            avg_over_time(huddle_group_cycles_lost_ratio[1h]) * avg_over_time(huddle_group_busy_cpus[1h])
            and huddle_group_fits == 1
          )

      # A daemon that stops removes its file. The first part needs no more than that file's past, and the second
      # node_exporter's systemd collector. Silence the alert for a week on a host from which you remove Huddle.
      - alert: HuddleDown
        expr: |
          (
            group by (job, instance) (last_over_time(huddle_held[7d]))
            or group by (job, instance) (node_systemd_unit_state{name="huddled.service",state="failed"} == 1)
          )
          and on (job, instance) up == 1
          unless on (job, instance) huddle_held
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "huddled is not running on {{ $labels.instance }}. See systemctl status huddled."

      - alert: HuddleConfigRejected
        expr: huddle_config_rejected == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Huddle refuses its configuration on {{ $labels.instance }}. See huddlectl config."

      - alert: HuddleStalled
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?huddle\\.prom"} > 300
        labels: { severity: warning }
        annotations:
          summary: "huddled on {{ $labels.instance }} has stopped writing its metrics."

      - alert: HuddleCannotPlace
        expr: huddle_problem == 1 unless huddle_config_rejected == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Huddle can place nothing on {{ $labels.instance }}. See huddlectl doctor."

      - alert: HuddleGroupUnmanaged
        expr: huddle_group_state{state=~"skipped|unknown"} == 1
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.instance }} is {{ $labels.state }}{{ with $labels.cause }} ({{ . }}){{ end }}. See huddlectl explain."

      - alert: HuddleGroupFlapping
        expr: increase(huddle_group_moves_total[1h]) > 20
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.instance }} keeps moving. Raise DwellSec=."

      - alert: HuddleLeftReleased
        expr: huddle_held == 1
        for: 1d
        labels: { severity: info }
        annotations:
          summary: "All groups on {{ $labels.instance }} have been released for a day. See huddlectl resume."
