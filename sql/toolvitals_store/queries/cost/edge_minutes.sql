$period AND (
    time_ms < intDiv({since_ms:Int64} + 3599999, 3600000) * 3600000
    OR time_ms >= intDiv({until_ms:Int64}, 3600000) * 3600000
)
