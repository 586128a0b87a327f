# Prometheus alert rules. docs/operations.md says what to do about each.
# Every worker reports the same metacan_deployment_* totals, so these take the max, never the sum.
groups:
  - name: metacan-stream
    rules:
      - alert: MetacanStalled
        expr: >
          min by (prefix) (min_over_time(metacan_deployment_lag[5m])) > 0
          and sum by (prefix) (max by (prefix, outcome) (increase(metacan_deployment_messages_total[5m]))) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.prefix }} has input waiting, and has handled none for 5 minutes."

      - alert: MetacanLagGrowing
        # Over the last 2 minutes too, or one large publish would fire it while the workers catch up.
        expr: >
          max by (prefix) (metacan_deployment_lag) > 10000
          and max by (prefix) (deriv(metacan_deployment_lag[10m])) > 0
          and max by (prefix) (deriv(metacan_deployment_lag[2m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lag of {{ $labels.prefix }} has grown for 15 minutes."

      - alert: MetacanDeadLettersSurging
        expr: >
          sum by (prefix) (max by (prefix, code) (increase(metacan_deployment_dead_letters_total[10m]))) > 100
          and sum by (prefix) (max by (prefix, code) (increase(metacan_deployment_dead_letters_total[10m])))
          > 0.05 * sum by (prefix) (max by (prefix, outcome) (increase(metacan_deployment_messages_total[10m])))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.prefix }} refused over 5% of its input in the last 10 minutes."

      - alert: MetacanHarvestFlagged
        # The series ends 24 hours after the harvest's last message. The range bridges a server's restart, and
        # `for` passes over a flag that a harvest has only at its start.
        expr: max by (prefix, harvest, flag) (max_over_time(metacan_deployment_harvest_flag[5m])) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The harvest {{ $labels.harvest }} of {{ $labels.prefix }} has the flag {{ $labels.flag }}."

      - alert: MetacanInputSilent
        # 36 hours suit a nightly harvest. If input is waiting, the workers are at fault and not the harvester.
        expr: >
          time() - max by (prefix) (last_over_time(metacan_deployment_last_input_timestamp_seconds[5m])) > 36 * 3600
          unless max by (prefix) (metacan_deployment_lag) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.prefix }} has had no input for 36 hours."

      - alert: MetacanPredictionsLost
        expr: max by (prefix) (increase(metacan_deployment_predictions_lost_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Works of {{ $labels.prefix }} lost their predictions to versions that have none."

      - alert: MetacanVersionsUnordered
        expr: max by (prefix, cause) (increase(metacan_deployment_unordered_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.prefix }} could not order some versions of a work. Key every message by its id."

      - alert: MetacanLaneIncomplete
        expr: max by (prefix, lane) (metacan_deployment_lane_works_missing) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The lane {{ $labels.lane }} of {{ $labels.prefix }} lacks works. Apply the policy again."

      - alert: MetacanPolicyUnfinished
        expr: >-
          max by (prefix) (metacan_deployment_policy_unfinished) == 1
          unless max by (prefix) (rate(metacan_deployment_messages_total{outcome="rerouted"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Works of {{ $labels.prefix }} are under two policies. Apply the policy again."

      - alert: MetacanVerdictsStalled
        expr: >
          min by (prefix) (min_over_time(metacan_deployment_verdict_lag[5m])) > 0
          and sum by (prefix) (max by (prefix, outcome) (increase(metacan_deployment_verdicts_total[5m]))) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.prefix }} has verdicts waiting, and has resolved none for 5 minutes."

      - alert: MetacanVerdictsRefused
        # Even one, since a verdict is someone's work and cannot be harvested again.
        expr: max by (prefix, code) (increase(metacan_deployment_verdict_dead_letters_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.prefix }} refused a verdict. `export dead_letter --verdicts` says why."

      - alert: MetacanWorkerStuck
        expr: metacan_worker_stuck == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is stuck. Its /healthz says why."

      - alert: MetacanNoWorkerReady
        expr: sum by (prefix) (metacan_worker_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker of {{ $labels.prefix }} is ready. Their /readyz says why."

      - alert: MetacanWorkersGone
        # With no worker to scrape, none of the rules above has a series to look at.
        expr: >
          count by (prefix) (last_over_time(metacan_worker_ready[1d]))
          unless count by (prefix) (metacan_worker_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker of {{ $labels.prefix }} can be scraped."
