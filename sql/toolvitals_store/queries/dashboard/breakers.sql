SELECT tool, countIf(detail = 'open') AS openings, argMax(detail, time_ms) AS state, max(time_ms) / 1000 AS changed
FROM effects FINAL
WHERE $scope AND $period AND part = 'breaker'
GROUP BY tool
ORDER BY changed DESC
LIMIT 50
