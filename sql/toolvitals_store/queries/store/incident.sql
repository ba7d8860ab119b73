SELECT body FROM incidents FINAL WHERE id = {id:String} LIMIT 1
