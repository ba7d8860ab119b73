({agent:String} = '' OR agent = {agent:String})
AND ({environment:String} = '' OR environment = {environment:String})
