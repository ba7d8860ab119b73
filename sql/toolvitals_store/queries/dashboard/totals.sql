SELECT $dashboard/sums, sumMap(latency) AS latency FROM $dashboard/rollup
