INSERT INTO effect_minutes
SELECT
    agent, environment, intDiv(time_ms, 60000) * 60000 AS minute, part, toUnixTimestamp64Micro(now64(6)), max(arrived),
    sumMap(`values`)
FROM effects FINAL
WHERE $touched_minutes AND $not_erased
GROUP BY agent, environment, minute, part
