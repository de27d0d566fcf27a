# For the operator's /metrics. docs/operator.md says what each state means.
groups:
  - name: refit
    rules:
      - alert: RefitHasNoLeader
        expr: absent(refit_leader == 1)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No operator of refit leads, so nothing is upgraded or audited.
          description: Read the log of the Deployment refit. It also stands by while system-upgrade-controller runs.
      - alert: RefitUpgradeHalted
        expr: max(refit_upgrade_state{state="Halted"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A node has failed its upgrade, and may be out of service.
          description: Run `refit why`, mend the cause, and then run `refit retry`.
      - alert: RefitUpgradeBlocked
        # Each new try shows as Upgrading for a while.
        expr: max by (state) (max_over_time(refit_upgrade_state{state=~"Blocked|OnHold"}[10m])) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The upgrade that is asked for does not start ({{ $labels.state }}).
          description: The conditions of `kubectl get clusterversion version -o yaml` say why.
      - alert: RefitUpgradeStalled
        expr: max(refit_upgrade_state{state="Upgrading"}) == 1 and sum(increase(refit_nodes_done_total[1h])) == 0
        for: 2h
        labels: { severity: info }
        annotations:
          summary: No node has finished its upgrade for hours.
          description: "`refit status` says what it waits for, which may be a pause, a window or a soak."
      - alert: RefitReleaseFailing
        expr: max by (version) (refit_release_state{state="Failing"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The release {{ $labels.version }} is failing.
          description: Run `refit why`.
      - alert: RefitPlanFailing
        expr: max by (plan, reason) (refit_plan_state{reason=~"Blocked|JobFailed|NotReady"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The Plan {{ $labels.plan }} does not go on ({{ $labels.reason }}).
          description: Its condition Complete says why.
      - alert: RefitStepFailed
        expr: sum(increase(refit_failures_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A node or a backup has failed in an upgrade, a Plan or a pool.
          description: Run `refit why`.
