SELECT * FROM turns FINAL WHERE $filters AND $export/run
ORDER BY agent, environment, shard, seq
SETTINGS $bounded_sort
