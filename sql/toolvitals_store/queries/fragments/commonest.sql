-- Models invent parameters and tools, so a map of those keeps its 100 largest entries.
(counts -> CAST(
    arraySlice(arrayReverseSort(entry -> entry.2, CAST(counts, 'Array(Tuple(String, UInt64))')), 1, 100),
    'Map(String, UInt64)'
)) AS commonest
