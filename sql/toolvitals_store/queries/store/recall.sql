SELECT * FROM {table:Identifier} FINAL
WHERE agent = {agent:String} AND environment = {environment:String} AND run IN {runs:Array(String)} AND $period
ORDER BY shard, seq
