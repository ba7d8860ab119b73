SELECT _partition_id AS partition FROM inbox GROUP BY partition HAVING max(`offset`) < {before:Int64}
