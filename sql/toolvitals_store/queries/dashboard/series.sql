-- `spread` names one map to sum beside the counts.
SELECT intDiv(time_ms, {step:Int64}) * {step:Int64} AS x, $dashboard/sums, sumMap({spread:Identifier}) AS spread
FROM (SELECT *, map(tool::String, calls) AS tools, map()::Map(String, UInt64) AS nothing FROM $dashboard/rollup)
GROUP BY x
ORDER BY x
