SELECT agent, environment, $dashboard/sums FROM $dashboard/rollup GROUP BY agent, environment
