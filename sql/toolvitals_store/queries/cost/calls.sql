SELECT
    tool,
    sum(calls) AS call_count,
    -- A repair in shadow mode changed nothing, and so saved nothing.
    sum(guard_repairs * arraySum(mapValues(mapFilter((key, n) -> key LIKE '% live %', guard_decisions)))
        / greatest(guarded_calls, 1)) AS repairs
FROM (
    SELECT * FROM call_hours FINAL WHERE $filters AND $cost/whole_hours
    UNION ALL
    SELECT * FROM call_minutes FINAL WHERE $filters AND $cost/edge_minutes
)
GROUP BY tool
