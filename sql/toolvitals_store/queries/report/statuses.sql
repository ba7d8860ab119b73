SELECT agent, environment, body FROM documents FINAL WHERE $scope AND kind = 'status' ORDER BY agent, environment
