SELECT `offset` + 1 AS next FROM inbox ORDER BY `offset` DESC LIMIT 1
