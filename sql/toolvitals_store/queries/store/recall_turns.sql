SELECT agent, environment, time_ms, 0 AS id, * EXCEPT (agent, environment, time_ms) FROM turns FINAL $recalled
