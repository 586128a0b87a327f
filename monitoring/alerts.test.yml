# promtool test rules monitoring/alerts.test.yml
# Each prefix is one case, and only those that are named under exp_alerts may fire.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: stalled
    interval: 1m
    input_series:
      - {series: 'metacan_deployment_lag{prefix="stalled",instance="a"}', values: 500x20}
      - {series: 'metacan_deployment_lag{prefix="stalled",instance="b"}', values: 500x20}
      - {series: 'metacan_deployment_messages_total{prefix="stalled",instance="a",outcome="new"}', values: 0+100x5 500x15}
      - {series: 'metacan_deployment_messages_total{prefix="stalled",instance="b",outcome="new"}', values: 0+100x5 500x15}
      - {series: 'metacan_deployment_lag{prefix="idle"}', values: 0x20}
      - {series: 'metacan_deployment_messages_total{prefix="idle",outcome="new"}', values: 500x20}
      - {series: 'metacan_deployment_lag{prefix="resending"}', values: 500x20}
      - {series: 'metacan_deployment_messages_total{prefix="resending",outcome="new"}', values: 500x20}
      - {series: 'metacan_deployment_messages_total{prefix="resending",outcome="known"}', values: 0+100x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: MetacanStalled}
      - eval_time: 15m
        alertname: MetacanStalled
        exp_alerts:
          - exp_labels: {prefix: stalled, severity: critical}
            exp_annotations: {summary: "stalled has input waiting, and has handled none for 5 minutes."}

  - name: lag growing
    interval: 1m
    input_series:
      - {series: 'metacan_deployment_lag{prefix="growing",instance="a"}', values: 0+5000x30}
      - {series: 'metacan_deployment_lag{prefix="growing",instance="b"}', values: 0+5000x30}
      - {series: 'metacan_deployment_lag{prefix="catching-up"}', values: 0+500000x8 3900000-100000x22}
      - {series: 'metacan_deployment_lag{prefix="small"}', values: 0+10x30}
    alert_rule_test:
      - {eval_time: 16m, alertname: MetacanLagGrowing}
      - eval_time: 20m
        alertname: MetacanLagGrowing
        exp_alerts:
          - exp_labels: {prefix: growing, severity: warning}
            exp_annotations: {summary: The lag of growing has grown for 15 minutes.}

  - name: harvest flagged
    interval: 1m
    input_series:
      - {series: 'metacan_deployment_harvest_flag{prefix="p",harvest="march",flag="many_moved",instance="a"}', values: 1x30 stale}
      - {series: 'metacan_deployment_harvest_flag{prefix="p",harvest="march",flag="many_moved",instance="b"}', values: 1x30 stale}
      - {series: 'metacan_deployment_harvest_flag{prefix="restarted",harvest="may",flag="new_model"}', values: 1x12 stale _ 1x15 stale}
      - {series: 'metacan_deployment_harvest_flag{prefix="bad-start",harvest="june",flag="many_refused"}', values: _x3 1x2 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: MetacanHarvestFlagged}
      - eval_time: 14m
        alertname: MetacanHarvestFlagged
        exp_alerts:
          - exp_labels: {prefix: p, harvest: march, flag: many_moved, severity: warning}
            exp_annotations: {summary: The harvest march of p has the flag many_moved.}
          - exp_labels: {prefix: restarted, harvest: may, flag: new_model, severity: warning}
            exp_annotations: {summary: The harvest may of restarted has the flag new_model.}
      - {eval_time: 36m, alertname: MetacanHarvestFlagged}

  - name: input silent
    interval: 1m
    input_series:  # The clock starts at 0, so -129000 is 10 minutes short of 36 hours ago.
      - {series: 'metacan_deployment_last_input_timestamp_seconds{prefix="silent",instance="a"}', values: -129000x24 1500x5}
      - {series: 'metacan_deployment_last_input_timestamp_seconds{prefix="silent",instance="b"}', values: -129000x30}
      - {series: 'metacan_deployment_lag{prefix="silent"}', values: 0x30}
      - {series: 'metacan_deployment_last_input_timestamp_seconds{prefix="nightly"}', values: -86400x30}
      - {series: 'metacan_deployment_lag{prefix="nightly"}', values: 0x30}
      - {series: 'metacan_deployment_last_input_timestamp_seconds{prefix="no-worker"}', values: -129000x30}
      - {series: 'metacan_deployment_lag{prefix="no-worker"}', values: 500x30}
      - {series: 'metacan_deployment_lag{prefix="never-had-any"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: MetacanInputSilent}
      - eval_time: 20m
        alertname: MetacanInputSilent
        exp_alerts:
          - exp_labels: {prefix: silent, severity: warning}
            exp_annotations: {summary: silent has had no input for 36 hours.}
      - {eval_time: 26m, alertname: MetacanInputSilent}

  - name: lane incomplete
    interval: 1m
    input_series:
      - {series: 'metacan_deployment_lane_works_missing{prefix="p",lane="deleted",instance="a"}', values: 0x5 40x10}
      - {series: 'metacan_deployment_lane_works_missing{prefix="p",lane="deleted",instance="b"}', values: 0x5 40x10}
      - {series: 'metacan_deployment_lane_works_missing{prefix="p",lane="refilled"}', values: 0x5 40 0x9}
    alert_rule_test:
      - {eval_time: 7m, alertname: MetacanLaneIncomplete}
      - eval_time: 10m
        alertname: MetacanLaneIncomplete
        exp_alerts:
          - exp_labels: {prefix: p, lane: deleted, severity: critical}
            exp_annotations: {summary: The lane deleted of p lacks works. Apply the policy again.}

  - name: policy unfinished
    interval: 1m
    input_series:
      - {series: 'metacan_deployment_policy_unfinished{prefix="interrupted"}', values: 0 1x20}
      - {series: 'metacan_deployment_messages_total{prefix="interrupted",outcome="rerouted"}', values: 0 500x20}
      - {series: 'metacan_deployment_policy_unfinished{prefix="applying"}', values: 0 1x20}
      - {series: 'metacan_deployment_messages_total{prefix="applying",outcome="rerouted"}', values: 0+500x21}
    alert_rule_test:
      - {eval_time: 8m, alertname: MetacanPolicyUnfinished}
      - eval_time: 20m
        alertname: MetacanPolicyUnfinished
        exp_alerts:
          - exp_labels: {prefix: interrupted, severity: warning}
            exp_annotations: {summary: Works of interrupted are under two policies. Apply the policy again.}

  - name: dead letters surging
    interval: 1m
    input_series:
      - {series: 'metacan_deployment_dead_letters_total{prefix="surging",code="not_json"}', values: 0x10 50+50x10}
      - {series: 'metacan_deployment_dead_letters_total{prefix="surging",code="missing_id"}', values: 0x10 50+50x10}
      - {series: 'metacan_deployment_messages_total{prefix="surging",outcome="new"}', values: 0+900x21}
      - {series: 'metacan_deployment_messages_total{prefix="surging",outcome="refused"}', values: 0x10 100+100x10}
      - {series: 'metacan_deployment_dead_letters_total{prefix="busy",code="not_json"}', values: 0+100x21}
      - {series: 'metacan_deployment_messages_total{prefix="busy",outcome="new"}', values: 0+100000x21}
      # 70 in 10 minutes, which a sum over the two workers would take for 140.
      - {series: 'metacan_deployment_dead_letters_total{prefix="few",instance="a",code="not_json"}', values: 0+7x21}
      - {series: 'metacan_deployment_dead_letters_total{prefix="few",instance="b",code="not_json"}', values: 0+7x21}
      - {series: 'metacan_deployment_messages_total{prefix="few",instance="a",outcome="refused"}', values: 0+7x21}
    alert_rule_test:
      - {eval_time: 10m, alertname: MetacanDeadLettersSurging}
      - eval_time: 20m
        alertname: MetacanDeadLettersSurging
        exp_alerts:
          - exp_labels: {prefix: surging, severity: warning}
            exp_annotations: {summary: surging refused over 5% of its input in the last 10 minutes.}

  - name: incidents
    interval: 1m
    input_series:
      - {series: 'metacan_deployment_predictions_lost_total{prefix="wiping",instance="a"}', values: 0x10 1x70}
      - {series: 'metacan_deployment_predictions_lost_total{prefix="wiping",instance="b"}', values: 0x10 1x70}
      - {series: 'metacan_deployment_predictions_lost_total{prefix="long-ago"}', values: 9x80}
      - {series: 'metacan_deployment_unordered_total{prefix="unkeyed",cause="same_millisecond"}', values: 0x10 3x70}
      - {series: 'metacan_deployment_unordered_total{prefix="unkeyed",cause="clock_ahead"}', values: 2x80}
    alert_rule_test:
      - eval_time: 15m
        alertname: MetacanPredictionsLost
        exp_alerts:
          - exp_labels: {prefix: wiping, severity: warning}
            exp_annotations: {summary: Works of wiping lost their predictions to versions that have none.}
      - eval_time: 15m
        alertname: MetacanVersionsUnordered
        exp_alerts:
          - exp_labels: {prefix: unkeyed, cause: same_millisecond, severity: warning}
            exp_annotations: {summary: unkeyed could not order some versions of a work. Key every message by its id.}
      - {eval_time: 75m, alertname: MetacanPredictionsLost}

  - name: verdicts
    interval: 1m
    input_series:
      - {series: 'metacan_deployment_verdict_lag{prefix="stalled"}', values: 7x20}
      - {series: 'metacan_deployment_verdicts_total{prefix="stalled",outcome="new"}', values: 50x20}
      - {series: 'metacan_deployment_verdict_lag{prefix="busy"}', values: 7x20}
      - {series: 'metacan_deployment_verdicts_total{prefix="busy",outcome="new"}', values: 0+3x20}
      - {series: 'metacan_deployment_verdict_dead_letters_total{prefix="busy",code="not_json"}', values: 0x10 1x10}
      - {series: 'metacan_deployment_verdict_dead_letters_total{prefix="stalled",code="not_json"}', values: 4x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: MetacanVerdictsStalled
        exp_alerts:
          - exp_labels: {prefix: stalled, severity: warning}
            exp_annotations: {summary: "stalled has verdicts waiting, and has resolved none for 5 minutes."}
      - eval_time: 15m
        alertname: MetacanVerdictsRefused
        exp_alerts:
          - exp_labels: {prefix: busy, code: not_json, severity: warning}
            exp_annotations: {summary: busy refused a verdict. `export dead_letter --verdicts` says why.}

  - name: workers
    interval: 1m
    input_series:
      - {series: 'metacan_worker_stuck{prefix="half",instance="a"}', values: 0x5 1x15}
      - {series: 'metacan_worker_stuck{prefix="half",instance="b"}', values: 0x20}
      - {series: 'metacan_worker_ready{prefix="half",instance="a"}', values: 1x5 0x15}
      - {series: 'metacan_worker_ready{prefix="half",instance="b"}', values: 1x20}
      - {series: 'metacan_worker_ready{prefix="cut-off",instance="c"}', values: 1x5 0x15}
      - {series: 'metacan_worker_ready{prefix="gone",instance="d"}', values: 1x5 stale}
      - {series: 'metacan_worker_ready{prefix="replaced",instance="e"}', values: 1x5 stale}
      - {series: 'metacan_worker_ready{prefix="replaced",instance="f"}', values: _x7 1x13}
    alert_rule_test:
      - eval_time: 15m
        alertname: MetacanWorkerStuck
        exp_alerts:
          - exp_labels: {prefix: half, instance: a, severity: critical}
            exp_annotations: {summary: a is stuck. Its /healthz says why.}
      - eval_time: 15m
        alertname: MetacanNoWorkerReady
        exp_alerts:
          - exp_labels: {prefix: cut-off, severity: critical}
            exp_annotations: {summary: No worker of cut-off is ready. Their /readyz says why.}
      - eval_time: 15m
        alertname: MetacanWorkersGone
        exp_alerts:
          - exp_labels: {prefix: gone, severity: critical}
            exp_annotations: {summary: No worker of gone can be scraped.}
