-- Up to 1,000 turns of each model, from its latest minutes, which the rollups name so that little is read.
WITH hours AS (
    SELECT agent, environment, hour
    FROM (
        SELECT
            model, agent, environment, intDiv(time_ms, 3600000) AS hour,
            sum(sum(turns)) OVER (PARTITION BY model ORDER BY hour DESC, agent, environment) - sum(turns) AS later
        FROM $cost/turn_rollup
        WHERE has_usage AND conversation_chars > 0
        GROUP BY model, agent, environment, hour
    )
    WHERE later < 1000
), latest AS (
    SELECT model, agent, environment, minute
    FROM (
        SELECT
            model, agent, environment, intDiv(time_ms, 60000) AS minute,
            sum(sum(turns)) OVER (PARTITION BY model ORDER BY minute DESC, agent, environment) - sum(turns) AS later
        FROM turn_minutes FINAL
        WHERE $filters AND has_usage AND conversation_chars > 0
            AND (agent, environment, intDiv(time_ms, 3600000)) IN hours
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
