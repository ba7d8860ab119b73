SELECT shape.1 AS parameter, shape.2 AS form, count() AS calls
FROM calls FINAL
ARRAY JOIN shapes::Array(Tuple(String, String)) AS shape
WHERE $filters AND $dashboard/of_tool
GROUP BY parameter, form
ORDER BY calls DESC, parameter, form
LIMIT 120
