CAST(sumMap(CAST(findings, 'Array(String)'), arrayWithConstant(length(findings), 1)), 'Map(String, UInt64)')
