SELECT
    model, provider, sum(turns) AS turns, sum(input_tokens) AS input, sum(output_tokens) AS output,
    sum(cache_read_tokens) AS cache_read, sum(cache_write_tokens) AS cache_write
FROM {turn_rollup:Identifier} FINAL
WHERE $filters AND has_usage AND (wasted OR in_storm)
GROUP BY model, provider
