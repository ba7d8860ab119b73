SELECT tool FROM $dashboard/rollup GROUP BY tool ORDER BY sum(calls) DESC LIMIT 500
