SELECT tool, $dashboard/sums, sumMap(guard_decisions) AS decisions, sumMap(repair_counts) AS repairs
FROM $dashboard/rollup
GROUP BY tool
HAVING guarded_calls > 0
ORDER BY guard_repairs + guard_blocks DESC, tool
