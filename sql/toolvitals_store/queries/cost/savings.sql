SELECT part, sum(`values`['saved_chars']) AS characters
FROM effects FINAL
WHERE $scope AND $period AND part IN {parts:Array(String)}
GROUP BY part
