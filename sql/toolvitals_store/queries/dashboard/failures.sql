-- Findings grouped by cause. An error's text is the tool's own, so whatever differs from one call to
-- the next (quoted values, addresses, ids and numbers) is blanked to find its kind.
WITH
    detail.1 IN ('tool_error', 'suspected_error') AS from_tool,
    replaceRegexpAll(
        leftUTF8(trim(BOTH '"' FROM detail.5), 160),
        '\\B\'[^\']*\'|"[^"]*"|“[^”]*”|[\\w.+-]+@[\\w.-]+|[\\w.:/#-]*\\d[\\w:/-]*', '…'
    ) AS blanked
SELECT
    tool, detail.1 AS kind, detail.3 AS keyword, replaceRegexpAll(detail.2, '\\[\\d+\\]', '[]') AS parameter,
    if(from_tool, blanked, '') AS pattern, count() AS calls,
    argMax((detail.4, detail.5, run, toString(id), time_ms / 1000), (time_ms, seq)) AS example
FROM calls FINAL
ARRAY JOIN details AS detail
WHERE $filters AND $dashboard/of_tool AND (shard != 0 OR seq BETWEEN {first:Int64} AND {last:Int64})
    AND kind IN {kinds:Array(String)}
GROUP BY tool, kind, keyword, parameter, pattern, from_tool
ORDER BY calls DESC, tool, kind, parameter, pattern
LIMIT 12 BY from_tool
