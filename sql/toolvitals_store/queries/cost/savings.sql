SELECT part, sum(totals['saved_chars']) AS characters
FROM (
    SELECT * FROM effect_hours FINAL WHERE $scope AND $cost/whole_hours
    UNION ALL
    SELECT * FROM effect_minutes FINAL WHERE $scope AND $cost/edge_minutes
)
WHERE part IN {parts:Array(String)}
GROUP BY part
