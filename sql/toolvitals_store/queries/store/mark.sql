SELECT value FROM marks WHERE name = {name:String} ORDER BY revision DESC LIMIT 1
