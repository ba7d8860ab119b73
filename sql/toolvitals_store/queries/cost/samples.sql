-- Up to 1,000 turns of each model, from its latest minutes, which the rollup names so that little is read.
WITH latest AS (
    SELECT model, agent, environment, minute
    FROM (
        SELECT
            model, agent, environment, intDiv(time_ms, 60000) AS minute,
            sum(sum(turns)) OVER (PARTITION BY model ORDER BY minute DESC, agent, environment) - sum(turns) AS later
        FROM turn_minutes FINAL
        WHERE $filters AND has_usage AND conversation_chars > 0
        GROUP BY model, agent, environment, minute
    )
    WHERE later < 1000
)
SELECT model, groupArray([conversation_chars, definition_chars, result_chars, feedback_chars, input_tokens]) AS samples
FROM (
    SELECT model, conversation_chars, definition_chars, result_chars, feedback_chars, input_tokens
    FROM turns FINAL
    WHERE $filters AND has_usage AND conversation_chars > 0
        AND (agent, environment, intDiv(time_ms, 60000)) IN (SELECT agent, environment, minute FROM latest)
    ORDER BY time_ms DESC, run, turn
    LIMIT 1000 BY model
)
GROUP BY model
