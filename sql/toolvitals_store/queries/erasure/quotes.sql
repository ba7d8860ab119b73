ALTER TABLE {table:Identifier} DELETE WHERE $owned AND $erasure/quotes_run SETTINGS mutations_sync = 2
