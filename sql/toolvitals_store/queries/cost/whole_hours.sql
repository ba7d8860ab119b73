-- The hours that lie wholly within the period. edge_minutes.sql has the rest of it.
$period AND time_ms < intDiv({until_ms:Int64}, 3600000) * 3600000
