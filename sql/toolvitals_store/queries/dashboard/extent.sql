SELECT min(time_ms) AS first_ms, max(time_ms) AS last_ms, count() AS found
FROM (
    SELECT time_ms FROM call_minutes WHERE $filters
    UNION ALL
    SELECT time_ms FROM turn_minutes WHERE $filters
)
