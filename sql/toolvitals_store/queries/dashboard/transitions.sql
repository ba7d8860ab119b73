SELECT sumMap(transitions) AS transitions FROM $dashboard/rollup
