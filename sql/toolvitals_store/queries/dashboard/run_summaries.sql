SELECT
    run, min(time_ms) / 1000 AS started, countIf(is_call) AS calls, countIf(failed) AS failures,
    arraySort(groupUniqArrayIf(4)(model, model != '')) AS models,
    arraySort(groupUniqArrayArray(findings)) AS kinds,
    arrayMap(item -> (item.3, item.4), groupArraySorted(24)((step, is_call, state::String, failed))) AS steps
FROM (
    SELECT run, time_ms, true AS is_call, failed, model, findings, step, state FROM calls FINAL
    WHERE $scope AND $period AND run IN {runs:Array(String)}
    UNION ALL
    SELECT run, time_ms, false, false, model, findings, step, if(state = '', 'leaked_call', state) FROM turns FINAL
    WHERE $scope AND $period AND run IN {runs:Array(String)} AND notEmpty(findings)
)
GROUP BY run
