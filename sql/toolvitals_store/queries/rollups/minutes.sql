SELECT DISTINCT agent, intDiv(time_ms, 60000) AS minute FROM {table:Identifier} WHERE $scope AND $period
