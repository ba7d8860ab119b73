SELECT sipHash64(agent, environment, run) AS unit, max(task) AS run_task, $turn_counts
FROM turns FINAL
WHERE $filters
GROUP BY unit
