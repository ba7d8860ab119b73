-- Routing leaves a delivery with no destination, so a message that matched no route is finished too.
SELECT agent, environment, body FROM notifications FINAL
WHERE (agent, environment, id) NOT IN (
    SELECT agent, environment, notification FROM deliveries FINAL
    GROUP BY agent, environment, notification
    HAVING countIf(status = 'pending') = 0
)
ORDER BY created_ms, JSONExtractString(body, 'event') = 'resolved', id
