toUInt16(round(log(greatest(assumeNotNull(latency_ms) * 1000, 1)) / log(1.05)))
