SELECT DISTINCT intDiv(time_ms, 60000) AS minute FROM {table:Identifier} WHERE $owned AND run = {run:String}
