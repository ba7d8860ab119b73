-- A run's end names no model or version, so under those filters it counts only beside a call or turn.
SELECT count() AS runs, count(outcome) AS outcomes, countIf(outcome) AS successes
FROM (
    SELECT max(success) AS outcome
    FROM (
        SELECT agent, environment, run, true AS selected, NULL AS success FROM calls WHERE $filters
        UNION ALL
        SELECT agent, environment, run, true, NULL FROM turns WHERE $filters
        UNION ALL
        SELECT
            agent, environment, run,
            $period AND concat({model:String}, {prompt_version:String}, {release:String}, {variant:String}) = '',
            success
        FROM runs FINAL WHERE $scope
    )
    GROUP BY sipHash128(agent, environment, run)
    HAVING max(selected)
)
