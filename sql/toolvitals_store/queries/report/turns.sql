SELECT
    if(grouping(model) = 0, 'model', 'all') AS level,
    model AS name,
    $turn_counts,
    sum(builtin_calls) AS builtin,
    $finding_counts AS finding_counts,
    CAST(sumMapIf([state::String], [1], state != ''), 'Map(String, UInt64)') AS states
FROM turns FINAL
WHERE $filters
GROUP BY GROUPING SETS ((), (model))
ORDER BY turns DESC, name
LIMIT {limit:UInt32} BY level
