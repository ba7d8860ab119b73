agent = {agent:String} AND environment = {environment:String}
