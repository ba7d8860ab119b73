SELECT sum(calls) AS made FROM $dashboard/rollup
