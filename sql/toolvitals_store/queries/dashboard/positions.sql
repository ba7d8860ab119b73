SELECT min(seq) AS first, max(seq) AS last FROM calls WHERE $filters AND shard = 0
