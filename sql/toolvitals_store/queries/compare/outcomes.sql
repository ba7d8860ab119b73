SELECT sipHash64(agent, environment, run) AS unit, 1 AS outcomes, toUInt8(argMax(success, revision)) AS successes
FROM runs
WHERE $scope AND time_ms >= {since_ms:Int64} AND success IS NOT NULL AND unit IN (
    SELECT sipHash64(agent, environment, run) FROM calls WHERE $filters
    UNION ALL
    SELECT sipHash64(agent, environment, run) FROM turns WHERE $filters
)
GROUP BY unit
