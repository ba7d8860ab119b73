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
FROM (
    -- Few calls have findings, so picking their latest revisions costs less than FINAL over all.
    SELECT tool, details, run, id, time_ms, seq FROM calls
    WHERE $filters AND $dashboard/of_tool AND notEmpty(findings) AND (shard != 0 OR seq >= {first:Int64})
    ORDER BY revision DESC
    LIMIT 1 BY id
)
ARRAY JOIN arrayFilter(found -> has({kinds:Array(String)}, found.1), details) AS detail
GROUP BY tool, kind, keyword, parameter, pattern, from_tool
ORDER BY calls DESC, tool, kind, parameter, pattern
LIMIT 12 BY from_tool
