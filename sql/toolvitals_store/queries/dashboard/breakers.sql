-- An open breaker shows as the calls that it turned away. The fleet's breakers and rules give `policy`.
SELECT tool, decision.1 = 'reject live policy' AS by_fleet, sum(decision.2) AS calls, max(time_ms) / 1000 AS last
FROM (SELECT tool, time_ms, guard_decisions FROM $dashboard/rollup)
ARRAY JOIN guard_decisions::Array(Tuple(String, UInt64)) AS decision
WHERE decision.1 IN ('reject live breaker', 'reject live policy')
GROUP BY tool, by_fleet
ORDER BY last DESC, tool, by_fleet
LIMIT 50
