SELECT reason, sum(`count`) AS events FROM losses FINAL WHERE $scope AND $period GROUP BY reason ORDER BY reason
