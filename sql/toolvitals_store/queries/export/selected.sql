-- For rows that name a run but no model or version.
$scope AND $export/run AND (
    ($period AND concat({model:String}, {prompt_version:String}, {release:String}, {variant:String}) = '')
    OR (agent, environment, run) IN (
        SELECT agent, environment, run FROM calls WHERE $filters AND $export/run
        UNION ALL
        SELECT agent, environment, run FROM turns WHERE $filters AND $export/run
    )
)
