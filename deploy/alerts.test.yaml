# For `promtool test rules`. Each case asks which alerts fire, just before they should and just after.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a leader and a standby with nothing to do
    interval: 1m
    input_series:
      - { series: 'refit_leader{pod="a"}', values: 1x240 }
      - { series: 'refit_leader{pod="b"}', values: 0x240 }
      - { series: 'refit_upgrade_state{state="Idle"}', values: 1x240 }
      - { series: 'refit_plan_state{plan="os",reason="Waiting"}', values: 1x240 }
      - { series: refit_nodes_done_total, values: 0x240 }
      - { series: refit_failures_total, values: 3x240 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 4h, exp_samples: [] }

  - name: the leader steps down, and later its pod is gone
    interval: 1m
    input_series:
      - { series: refit_leader, values: 1x9 0x20 }
    promql_expr_test:
      - { expr: &firing 'sum by (alertname) (ALERTS{alertstate="firing"})', eval_time: 24m, exp_samples: [] }
      - { expr: *firing, eval_time: 26m, exp_samples: &leaderless [{ labels: '{alertname="RefitHasNoLeader"}', value: 1 }] }
      - { expr: *firing, eval_time: 1h, exp_samples: *leaderless }

  - name: a node fails, and the upgrade halts
    interval: 1m
    input_series:
      - &leader { series: refit_leader, values: 1x300 }
      - { series: refit_failures_total, values: 0x9 1x50 }
      - { series: 'refit_upgrade_state{state="Halted"}', values: _x10 1x50 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="RefitStepFailed"}', value: 1 }] }
      - { expr: *firing, eval_time: 30m, exp_samples: [{ labels: '{alertname="RefitUpgradeHalted"}', value: 1 }] }

  - name: an upgrade, a release and a Plan do not go on
    interval: 1m
    input_series:
      - *leader
      - { series: 'refit_upgrade_state{state="OnHold"}', values: 1x90 }
      - { series: 'refit_release_state{version="2.1.0",state="Failing"}', values: 1x30 }
      - { series: 'refit_plan_state{plan="os",reason="JobFailed"}', values: 1x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 14m, exp_samples: [] }
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="RefitReleaseFailing"}', value: 1 }
          - { labels: '{alertname="RefitPlanFailing"}', value: 1 }
      - { expr: *firing, eval_time: 61m, exp_samples: [{ labels: '{alertname="RefitUpgradeBlocked"}', value: 1 }] }

  - name: an upgrade moves for an hour, and then no more
    interval: 1m
    input_series:
      - *leader
      - { series: 'refit_upgrade_state{state="Upgrading"}', values: 1x300 }
      - { series: refit_nodes_done_total, values: 0+1x60 60x240 }
    promql_expr_test:
      - { expr: *firing, eval_time: 230m, exp_samples: [] }
      - { expr: *firing, eval_time: 250m, exp_samples: [{ labels: '{alertname="RefitUpgradeStalled"}', value: 1 }] }

  - name: a backup fails at every try
    interval: 1m
    input_series:
      - *leader
      - { series: 'refit_upgrade_state{state="Blocked"}', values: 1x20 stale _ 1x20 stale _ 1x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 61m, exp_samples: [{ labels: '{alertname="RefitUpgradeBlocked"}', value: 1 }] }
