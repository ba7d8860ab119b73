-- The whole, each model and each tool, the busiest first.
SELECT
    multiIf(grouping(tool) = 0, 'tool', grouping(model) = 0, 'model', 'all') AS level,
    if(level = 'tool', tool, model) AS name,
    $call_counts,
    quantileExact(0.5)(latency_ms) AS latency_p50,
    quantileExact(0.95)(latency_ms) AS latency_p95,
    $finding_counts AS finding_counts,
    CAST(sumMap([state::String], [1]), 'Map(String, UInt64)') AS states,
    count() OVER (PARTITION BY level) AS distinct_names
FROM calls FINAL
WHERE $filters
GROUP BY GROUPING SETS ((), (model), (tool))
ORDER BY calls DESC, name
LIMIT {limit:UInt32} BY level
-- Three grouping sets count as a repeat, so the engine would compile: slower than the query on a small store.
SETTINGS compile_aggregate_expressions = 0
