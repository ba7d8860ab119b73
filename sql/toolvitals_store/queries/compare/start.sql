-- The minute from which on a side holds `limit` calls; no row if it has fewer.
WITH (
    SELECT maxIf(time_ms, since_then > {limit:UInt64}) FROM (
        SELECT time_ms, sum(sum(calls)) OVER (ORDER BY time_ms DESC) AS since_then
        FROM call_hours FINAL WHERE $filters GROUP BY time_ms
    )
) AS hour
SELECT time_ms AS start_ms FROM (
    SELECT time_ms, sum(sum(calls)) OVER (ORDER BY time_ms DESC) AS since_then
    FROM call_minutes FINAL WHERE $filters AND time_ms >= hour GROUP BY time_ms
)
WHERE since_then > {limit:UInt64}
ORDER BY time_ms DESC LIMIT 1
