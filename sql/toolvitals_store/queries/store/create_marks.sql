-- Named numbers: the schema's version, retention, each log's epoch. The highest revision counts.
CREATE TABLE IF NOT EXISTS marks (name String, revision UInt64, value Int64)
ENGINE = ReplacingMergeTree(revision) ORDER BY name SETTINGS $table_settings
