SELECT agent, environment FROM (
    SELECT DISTINCT agent, environment FROM calls WHERE $period
    UNION DISTINCT
    SELECT agent, environment FROM incidents FINAL WHERE status != 'resolved'
)
WHERE (agent, environment) NOT IN (
    SELECT agent, environment FROM notifications WHERE startsWith(id, {prefix:String})
)
