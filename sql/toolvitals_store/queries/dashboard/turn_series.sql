SELECT
    clamp(time_ms - positiveModulo(time_ms - {start:Int64}, {step:Int64})::Int64, {start:Int64}, {last:Int64}) AS x,
    $dashboard/turn_sums, sumMap(transitions) AS transitions
FROM {turn_rollup:Identifier} AS t FINAL WHERE $filters
GROUP BY x
ORDER BY x
