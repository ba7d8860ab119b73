-- Refusals and leaked calls belong to turns, and their run may have no call at all.
SELECT run, max(time_ms) AS last_ms
FROM (
    SELECT run, time_ms, seq FROM calls FINAL WHERE $dashboard/matching_call
    UNION ALL
    SELECT run, time_ms, 0 FROM turns
    WHERE $filters AND notEmpty(findings) AND concat({tool:String}, {guard:String}, {parameter:String}, {route:String}) = ''
        AND ({finding:String} = '' OR has(findings, {finding:String}))
        AND ({state:String} = '' OR state = {state:String})
        AND ({text:String} = '' OR run ILIKE {text:String})
)
GROUP BY run
ORDER BY intDiv(last_ms, 1000) DESC, max(seq) DESC, run
LIMIT {limit:UInt32}
