SELECT * FROM deliveries FINAL
WHERE $scope AND destination != '' ORDER BY arrived DESC, notification LIMIT 200
