-- The columns of $turn_counts, over rows of a turn rollup.
sum(t.turns) AS turns, sum(refusals) AS refusals, sumIf(t.turns, has_usage) AS usage_turns,
sum(input_tokens) + sum(output_tokens) AS tokens
