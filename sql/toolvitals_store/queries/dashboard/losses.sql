-- Rejected input may name no agent, or the wrong one, so the whole fleet's losses are shown.
SELECT agent, reason, sum(count) AS events FROM losses FINAL
WHERE time_ms >= {since_ms:Int64}
GROUP BY agent, reason
ORDER BY events DESC
LIMIT 20
