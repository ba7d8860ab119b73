-- A rollup's revision is the microsecond in which it was computed, so its newest row tells how long
-- a call took from its arrival to these pages.
SELECT arrived, min(revision) / 1e6 AS visible FROM call_hours WHERE $scope GROUP BY arrived ORDER BY arrived DESC LIMIT 1
