# Example Prometheus rules. Every API process reports the same coverage, so each rule takes one of them.
groups:
  - name: giveortake
    rules:
      - alert: DatabaseUnreachable
        expr: min(giveortake_database_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: An API process cannot reach the database
          description: Loaded predictors still answer. Jobs and feedback wait, and the rules below are blind.
      - alert: PredictorDrifted
        expr: max by (predictor, version) (giveortake_drifted * giveortake_current) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.predictor }} version {{ $labels.version }} no longer claims its guarantee"
          description: Read its /coverage, then /recalibrate it or calibrate again.
      - alert: RecentCoverageLow
        expr: >-
          max by (predictor, version) (
            (giveortake_confidence - giveortake_recent_coverage) * giveortake_current > 0.05
            and giveortake_feedback_rows_total >= 1000
          )
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.predictor }} covers {{ $value | humanizePercentage }} less than its confidence"
      - alert: FeedbackStopped
        expr: max by (predictor, version) (increase(giveortake_feedback_rows_total[2d]) and giveortake_current == 1) == 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.predictor }} has had no feedback for two days, so drift would go unseen"
