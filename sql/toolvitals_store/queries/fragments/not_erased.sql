(agent, environment, run) != ({agent:String}, {environment:String}, {run:String})
