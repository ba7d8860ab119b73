ALTER TABLE {table:Identifier} DELETE WHERE $owned SETTINGS mutations_sync = 2
