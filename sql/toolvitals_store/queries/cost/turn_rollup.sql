(
    SELECT * FROM turn_hours FINAL WHERE $cost/whole_hours
    UNION ALL
    SELECT * FROM turn_minutes FINAL WHERE $cost/edge_minutes
)
