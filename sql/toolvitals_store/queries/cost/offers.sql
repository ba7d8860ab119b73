-- The characters spent on each toolset, divided among its tools by the size of what a model is shown.
SELECT model, tool, sum(spent * fraction) AS characters
FROM (
    SELECT agent, environment, toolset, model, sum(definition_chars) AS spent
    FROM $cost/turn_rollup
    GROUP BY agent, environment, toolset, model
    HAVING spent > 0
) AS offers
INNER JOIN (
    SELECT agent, environment, toolset, tool, size / sum(size) OVER (PARTITION BY agent, environment, toolset) AS fraction
    FROM (
        SELECT
            agent, environment, toolset, tool,
            lengthUTF8(definition) - lengthUTF8(JSONExtractRaw(definition, 'output_schema')) AS size
        FROM definitions FINAL
        WHERE $scope
    )
) AS sizes USING (agent, environment, toolset)
GROUP BY model, tool
