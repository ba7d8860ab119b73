SELECT `offset`, arrived, payload FROM inbox
WHERE `offset` >= {start:Int64} AND `offset` <= (
    SELECT max(`offset`) FROM (
        SELECT `offset`, sum(size) OVER (ORDER BY `offset`) - size AS before
        FROM inbox WHERE `offset` >= {start:Int64}
    ) WHERE before < {max_bytes:Int64}
)
ORDER BY `offset`
