-- An open breaker shows as the calls that it turned away.
SELECT tool, sum(held) AS calls, max(time_ms) / 1000 AS last
FROM (
    SELECT tool, time_ms, arraySum(mapValues(mapFilter((key, n) -> key LIKE '% breaker', guard_decisions))) AS held
    FROM $dashboard/rollup
)
WHERE held > 0
GROUP BY tool
ORDER BY last DESC, tool
LIMIT 50
