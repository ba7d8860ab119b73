SELECT agent, environment, toolset, min(time_ms) AS first_ms, arraySort(groupArray(definition)) AS tools
FROM definitions FINAL
WHERE $scope AND (agent, environment, toolset) IN (
    SELECT agent, environment, toolset FROM calls WHERE $filters AND $export/run
    UNION ALL
    SELECT agent, environment, toolset FROM turns WHERE $filters AND $export/run
)
GROUP BY agent, environment, toolset
ORDER BY agent, environment, first_ms, toolset
SETTINGS $bounded_sort
