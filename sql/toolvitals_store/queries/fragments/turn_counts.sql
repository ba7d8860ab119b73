count() AS turns,
countIf(has(findings, 'refusal')) AS refusals,
countIf(has_usage) AS usage_turns,
sum(input_tokens) + sum(output_tokens) AS tokens
