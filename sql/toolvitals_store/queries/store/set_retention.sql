ALTER TABLE {table:Identifier} MODIFY TTL toDateTime(arrived) + toIntervalDay({days:UInt32})
