-- The newest call among some positions of the stream, for choice one that has this parameter.
SELECT run, toString(id) AS call, time_ms / 1000 AS time FROM calls FINAL
WHERE $filters AND $dashboard/of_tool AND shard = 0 AND seq BETWEEN {first:Int64} AND {last:Int64}
    AND (NOT {good:Bool} OR (empty(findings) AND NOT blocked))
ORDER BY mapContains(shapes, {parameter:String}) DESC, answered DESC, seq DESC
LIMIT 1
