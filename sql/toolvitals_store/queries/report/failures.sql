-- The commonest failures of each tool and model, each with its earliest call as the example.
SELECT
    if(grouping(tool) = 0, 'tool', 'model') AS level,
    if(level = 'tool', tool, model) AS name,
    error_kind::String AS kind,
    parameter,
    count() AS calls,
    argMin((toString(id), run, failed_tool, arguments, details), (agent, environment, shard, seq)) AS example
FROM (SELECT *, tool::String AS failed_tool FROM calls FINAL WHERE $filters AND failed)
GROUP BY GROUPING SETS ((tool, error_kind, parameter), (model, error_kind, parameter))
HAVING if(level = 'tool', has({tools:Array(String)}, name), has({models:Array(String)}, name))
ORDER BY calls DESC, kind, parameter
LIMIT 5 BY level, name
