ALTER TABLE {table:Identifier} DELETE WHERE $owned AND time_ms IN {times:Array(Int64)} SETTINGS mutations_sync = 2
