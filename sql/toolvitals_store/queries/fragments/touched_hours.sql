agent IN {agents:Array(String)} AND intDiv(time_ms, 3600000) IN {hours:Array(Int64)}
