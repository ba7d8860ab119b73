CREATE TABLE IF NOT EXISTS effect_minutes (
    agent LowCardinality(String),
    environment LowCardinality(String),
    time_ms Int64 CODEC(Delta, ZSTD),
    part LowCardinality(String),
    revision UInt64,
    arrived Int64 CODEC(T64, ZSTD),
    totals Map(String, Float64)
) ENGINE = ReplacingMergeTree(revision)
ORDER BY (agent, environment, time_ms, part)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS effect_hours AS effect_minutes;
