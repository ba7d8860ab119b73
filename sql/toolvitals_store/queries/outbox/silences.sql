-- The latest word on each incident, or with no target on the whole agent.
SELECT agent, environment, target FROM actions FINAL
WHERE action = 'silence'
GROUP BY agent, environment, target
HAVING argMax(ifNull(until_ms, {now_ms:Int64} + 1), (arrived, time_ms)) > {now_ms:Int64}
