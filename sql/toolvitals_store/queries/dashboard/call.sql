SELECT * FROM calls FINAL WHERE $scope AND $period AND run = {run:String} AND toString(id) = {call:String}
