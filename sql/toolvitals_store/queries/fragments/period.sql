time_ms >= {since_ms:Int64} AND time_ms < {until_ms:Int64}
