-- `turn_seq` says after which turn a call is due; it is 0 where its turn was never reported.
SELECT calls.*, turn_seq
FROM (SELECT * FROM calls FINAL WHERE $filters AND $export/run) AS calls
LEFT ANY JOIN (
    SELECT agent, environment, run, turn, seq + 1 AS turn_seq FROM turns WHERE $filters AND $export/run
) AS turns USING (agent, environment, run, turn)
ORDER BY agent, environment, shard, seq
SETTINGS join_algorithm = 'grace_hash', max_bytes_in_join = 268435456, $bounded_sort
