-- Earlier revisions of a resolved incident were merged away long before it expires.
ALTER TABLE incidents MODIFY TTL toDateTime(arrived) + toIntervalDay({days:UInt32}) WHERE status = 'resolved'
