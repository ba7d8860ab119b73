agent IN {agents:Array(String)} AND intDiv(time_ms, 60000) IN {minutes:Array(Int64)}
