SELECT digest, min(time_ms) / 1000 AS first_seen, any(definition) AS body, has(groupArray(toolset), {toolset:String}) AS offered
FROM definitions
WHERE $scope AND tool = {tool:String}
GROUP BY digest
ORDER BY offered DESC, first_seen DESC, max(arrived) DESC
LIMIT 12
