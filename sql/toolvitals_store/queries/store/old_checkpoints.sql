SELECT _partition_id AS partition FROM checkpoints
WHERE log = {log:String} ORDER BY epoch DESC, serial DESC LIMIT 1000 OFFSET 1
