INSERT INTO call_hours
WITH $commonest
SELECT
    agent, environment, intDiv(time_ms, 3600000) * 3600000 AS hour,
    tool, model, prompt_version, release, variant, toUnixTimestamp64Micro(now64(6)), max(arrived),
    sum(calls), sum(failures), sum(repaired_failures), sum(selection_checked), sum(selection_failures),
    sum(labelled_calls), sum(labelled_failures), sum(similarity_calls), sum(suspect_selections),
    sum(param_checked), sum(param_failures), sum(results), sum(tool_errors), sum(retries), sum(storms),
    sum(overuses), sum(storm_calls), sum(overused_calls),
    sum(call_refusals), sum(guarded_calls), sum(guard_repairs), sum(guard_blocks),
    sumMap(finding_counts), sumMap(transitions), sumMap(latency), sumMap(failure_kinds), sumMap(repaired_kinds),
    commonest(sumMap(failed_parameters)), commonest(sumMap(routes)), sumMap(guard_decisions), sumMap(repair_counts)
FROM call_minutes FINAL
WHERE $touched_hours
GROUP BY agent, environment, hour, tool, model, prompt_version, release, variant
