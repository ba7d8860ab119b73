SELECT body FROM incidents FINAL
WHERE $scope AND began_ms < {until_ms:Int64} AND (resolved_ms IS NULL OR resolved_ms >= {since_ms:Int64})
ORDER BY detected_ms, agent, environment, JSONExtractInt(body, 'detected_at_call'), id
