-- For each tool, its 30 commonest pairs of parameter and shape.
SELECT
    tool, shape.1 AS parameter, shape.2 AS form,
    count() AS calls, sum(count()) OVER (PARTITION BY tool, parameter) AS parameter_calls
FROM calls FINAL
ARRAY JOIN CAST(shapes, 'Array(Tuple(String, String))') AS shape
WHERE $filters AND tool IN {tools:Array(String)}
GROUP BY tool, parameter, form
ORDER BY tool, calls DESC, parameter, form
LIMIT 30 BY tool
