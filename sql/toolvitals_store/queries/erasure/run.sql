ALTER TABLE {table:Identifier} DELETE WHERE $owned AND run = {run:String} SETTINGS mutations_sync = 2
