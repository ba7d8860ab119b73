SELECT body FROM documents FINAL
WHERE agent = {agent:String} AND environment = {environment:String} AND kind = {kind:String}
