(
    SELECT * FROM turn_hours FINAL WHERE $filters AND $cost/whole_hours
    UNION ALL
    SELECT * FROM turn_minutes FINAL WHERE $filters AND $cost/edge_minutes
)
