SELECT tool, model, $dashboard/sums FROM $dashboard/rollup GROUP BY tool, model ORDER BY calls DESC, tool, model
