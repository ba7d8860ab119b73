SELECT * FROM calls FINAL WHERE $filters
ORDER BY agent, environment, shard, seq
SETTINGS $bounded_sort
