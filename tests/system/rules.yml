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

  - name: every alert fires for the bad host and none for the good one
    interval: 5m
    input_series:
      - { series: 'node_textfile_mtime_seconds{instance="bad",file="/x/huddle.prom"}', values: 0+0x300 }
      - { series: 'node_textfile_mtime_seconds{instance="good",file="/x/huddle.prom"}', values: 0+300x300 }
      - { series: 'node_textfile_mtime_seconds{instance="good",file="/x/apt.prom"}', values: 0+0x300 }
      - { series: 'huddle_problem{instance="bad"}', values: 1+0x300 }
      - { series: 'huddle_problem{instance="good"}', values: 0+0x300 }
      - { series: 'huddle_held{instance="bad"}', values: 1+0x300 }
      - { series: 'huddle_held{instance="good"}', values: 0+0x300 }
      - { series: 'huddle_group_state{instance="bad",name="db",state="skipped"}', values: 1+0x300 }
      - { series: 'huddle_group_state{instance="good",name="db",state="placed"}', values: 1+0x300 }
      - { series: 'huddle_group_moves_total{instance="bad",name="db"}', values: 0+3x300 }
      - { series: 'huddle_group_moves_total{instance="good",name="db"}', values: 0+1x300 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples: [{ labels: '{instance="bad"}', value: 5 }]
