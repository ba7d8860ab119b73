SELECT time_ms, sum(calls) AS made FROM {rollup:Identifier} FINAL WHERE $filters GROUP BY time_ms ORDER BY time_ms
