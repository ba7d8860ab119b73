SELECT agent, environment, time_ms / 1000 AS time, id, run, part, tool, detail, `values`
FROM effects FINAL WHERE $export/selected
