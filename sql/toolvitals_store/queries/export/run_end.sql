SELECT agent, environment, time_ms / 1000 AS time, run, success FROM runs FINAL WHERE $export/selected
