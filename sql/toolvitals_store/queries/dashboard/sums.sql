-- The columns of $call_counts, over rows of a call rollup.
sum(calls) AS calls, sum(failures) AS failures, sum(repaired_failures) AS repaired_failures,
sum(selection_checked) AS selection_checked, sum(selection_failures) AS selection_failures,
sum(labelled_calls) AS labelled_calls, sum(labelled_failures) AS labelled_failures,
sum(similarity_calls) AS similarity_calls, sum(suspect_selections) AS suspect_selections,
sum(param_checked) AS param_checked, sum(param_failures) AS param_failures,
sum(results) AS results, sum(tool_errors) AS tool_errors, sum(retries) AS retries,
sum(storms) AS storms, sum(overuses) AS overuses, sum(storm_calls) AS storm_calls,
sum(overused_calls) AS overused_calls, sum(call_refusals) AS call_refusals,
sum(guarded_calls) AS guarded_calls, sum(guard_repairs) AS guard_repairs, sum(guard_blocks) AS guard_blocks
