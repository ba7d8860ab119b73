SELECT run, success FROM runs FINAL WHERE $scope AND run IN {runs:Array(String)}
