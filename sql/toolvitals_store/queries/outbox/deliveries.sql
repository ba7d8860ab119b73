SELECT * FROM deliveries FINAL WHERE subject IN (
    SELECT JSONExtractString(body, 'incident', 'id') FROM ($outbox/unfinished)
) OR status = 'pending'
