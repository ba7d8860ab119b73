SELECT `offset`, state FROM checkpoints WHERE log = {log:String} ORDER BY epoch DESC, serial DESC LIMIT 1
