INSERT INTO effect_hours
SELECT
    agent, environment, intDiv(time_ms, 3600000) * 3600000 AS hour, part, toUnixTimestamp64Micro(now64(6)), max(arrived),
    sumMap(totals)
FROM effect_minutes FINAL
WHERE $touched_hours
GROUP BY agent, environment, hour, part
