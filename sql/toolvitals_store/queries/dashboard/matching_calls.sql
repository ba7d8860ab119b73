SELECT
    toString(fromUnixTimestamp64Milli(time_ms, 'UTC')) AS time_utc, agent, environment, run, step, model,
    prompt_version, tool, arguments, state, findings, parameter,
    arrayStringConcat(arrayMap(detail -> trimBoth(concat(detail.4, ' ', detail.5)), details), '; ') AS messages,
    result, latency_ms, guard_action, repairs
FROM calls FINAL
WHERE $dashboard/matching_call AND ({run:String} = '' OR run = {run:String})
ORDER BY time_ms DESC, seq DESC
LIMIT {limit:UInt32}
