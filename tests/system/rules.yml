# What the example rules make of known series; for `promtool test rules`.
rule_files: [../../units/examples/huddle.rules.yml]
evaluation_interval: 5m
tests:
  - name: the ranking adds up the CPUs lost by groups that would fit
    interval: 5m
    input_series:
      - { series: 'huddle_group_cycles_lost_ratio{instance="a",name="db"}', values: 0.25+0x12 }
      - { series: 'huddle_group_cycles_lost_ratio{instance="b",name="db"}', values: 0.5+0x12 }
      - { series: 'huddle_group_cycles_lost_ratio{instance="b",name="huge"}', values: 0.5+0x12 }
      - { series: 'huddle_group_busy_cpus{instance="a",name="db"}', values: 8+0x12 }
      - { series: 'huddle_group_busy_cpus{instance="b",name="db"}', values: 2+0x12 }
      - { series: 'huddle_group_busy_cpus{instance="b",name="huge"}', values: 90+0x12 }
      - { series: 'huddle_group_fits{instance="a",name="db"}', values: 1+0x12 }
      - { series: 'huddle_group_fits{instance="b",name="db"}', values: 1+0x12 }
      - { series: 'huddle_group_fits{instance="b",name="huge"}', values: 0+0x12 }
    promql_expr_test:
      - expr: topk(10, name:huddle_group_lost_cpus:sum)
        eval_time: 1h
        exp_samples: [{ labels: 'name:huddle_group_lost_cpus:sum{name="db"}', value: 3 }]

  - name: a daemon that has gone, or has failed at once, is down; a host that is down or never had Huddle is not
    interval: 5m
    input_series:
      - { series: 'up{instance="gone"}', values: 1+0x12 }
      - { series: 'huddle_held{instance="gone"}', values: 0 0 stale }
      - { series: 'up{instance="failed"}', values: 1+0x12 }
      - { series: 'node_systemd_unit_state{instance="failed",name="huddled.service",state="failed"}', values: 1+0x12 }
      - { series: 'up{instance="good"}', values: 1+0x12 }
      - { series: 'huddle_held{instance="good"}', values: 0+0x12 }
      - { series: 'node_systemd_unit_state{instance="good",name="huddled.service",state="failed"}', values: 0+0x12 }
      - { series: 'up{instance="restarted"}', values: 1+0x12 }
      - { series: 'huddle_held{instance="restarted"}', values: 0+0x11 stale }
      - { series: 'up{instance="off"}', values: 1 1 0+0x10 }
      - { series: 'huddle_held{instance="off"}', values: 0 0 stale }
      - { series: 'up{instance="without"}', values: 1+0x12 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HuddleDown",alertstate="firing"})
        eval_time: 1h
        exp_samples: [{ labels: '{instance="failed"}', value: 1 }, { labels: '{instance="gone"}', value: 1 }]

  - name: a typo that stays is reported, and one that is corrected at once is not
    interval: 5m
    input_series:
      - { series: 'huddle_config_rejected{instance="bad"}', values: 1+0x12 }
      - { series: 'huddle_config_rejected{instance="good"}', values: 0+0x11 1 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HuddleConfigRejected",alertstate="firing"})
        eval_time: 1h
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - name: only Huddle's own file counts when it is old
    interval: 5m
    input_series:
      - { series: 'node_textfile_mtime_seconds{instance="bad",file="/x/huddle.prom"}', values: 0+0x12 }
      - { series: 'node_textfile_mtime_seconds{instance="good",file="/x/huddle.prom"}', values: 0+300x12 }
      - { series: 'node_textfile_mtime_seconds{instance="good",file="/x/apt.prom"}', values: 0+0x12 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HuddleStalled",alertstate="firing"})
        eval_time: 1h
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - name: a problem is reported, unless it is the configuration, which has its own alert
    interval: 5m
    input_series:
      - { series: 'huddle_problem{instance="bad"}', values: 1+0x12 }
      - { series: 'huddle_problem{instance="good"}', values: 0+0x12 }
      - { series: 'huddle_problem{instance="typo"}', values: 1+0x12 }
      - { series: 'huddle_config_rejected{instance="typo"}', values: 1+0x12 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HuddleCannotPlace",alertstate="firing"})
        eval_time: 1h
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - name: a group that stays skipped is reported
    interval: 5m
    input_series:
      - { series: 'huddle_group_state{instance="bad",name="db",state="skipped",cause="pinned"}', values: 1+0x24 }
      - { series: 'huddle_group_state{instance="good",name="db",state="placed"}', values: 1+0x24 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HuddleGroupUnmanaged",alertstate="firing"})
        eval_time: 2h
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - name: 36 moves in an hour are too many, and 12 are not
    interval: 5m
    input_series:
      - { series: 'huddle_group_moves_total{instance="bad",name="db"}', values: 0+3x24 }
      - { series: 'huddle_group_moves_total{instance="good",name="db"}', values: 0+1x24 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HuddleGroupFlapping",alertstate="firing"})
        eval_time: 2h
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - name: a release of a day is reported, and one of an hour is not
    interval: 5m
    input_series:
      - { series: 'huddle_held{instance="bad"}', values: 1+0x300 }
      - { series: 'huddle_held{instance="good"}', values: 0+0x288 1+0x12 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HuddleLeftReleased",alertstate="firing"})
        eval_time: 25h
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]
