SELECT time_ms / 1000 AS time, action, `by`, comment FROM actions FINAL
WHERE $scope AND target IN {targets:Array(String)}
ORDER BY time_ms DESC
LIMIT 20
