SELECT * FROM {table:Identifier} FINAL WHERE $owned AND $erasure/quotes_run
