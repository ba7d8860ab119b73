-- Every statement can be run again, and by several workers at once.
-- Times are epoch milliseconds, except `arrived` (seconds), from which retention counts.
-- Read the Replacing and Aggregating tables with FINAL.

-- Plain strings: LowCardinality takes twice as long to insert, and compression does as well without it.
-- A run's rows lie in their own order, in which neighbours differ least.
-- `step` can be renumbered, so it is no key.
CREATE TABLE IF NOT EXISTS calls (
    agent LowCardinality(String),
    environment LowCardinality(String),
    time_ms Int64 CODEC(Delta, ZSTD),
    id UInt64 CODEC(NONE),
    revision UInt64 CODEC(T64, ZSTD),
    arrived Int64 CODEC(T64, ZSTD),
    shard Int32,
    seq Int64 CODEC(Delta, ZSTD),
    run String,
    turn String,
    depth Int32 CODEC(T64, ZSTD),
    step Int32 CODEC(T64, ZSTD),
    after_user Bool,
    tool String,
    call_id String,
    model String,
    provider String,
    fingerprint String,
    prompt_version String,
    release String,
    variant String,
    task String,
    toolset String,
    tools_offered Nullable(Int32),
    context_tokens Nullable(Int64) CODEC(T64, ZSTD),
    policy_applied Array(String),
    policy_held_out Array(String),
    arguments String,
    clipped Bool,
    arguments_digest String,
    shapes Map(String, String),
    name_checked Bool,
    arguments_checked Bool,
    labelled Bool,
    similarity_checked Bool,
    programmatic Bool,
    polling Bool,
    findings Array(String),
    details Array(Tuple(String, String, String, String, String)),
    parameter String,
    error_kind String,
    failed Bool,
    answered Bool,
    settled Bool,
    result_digest String,
    result_size Nullable(Int32) CODEC(T64, ZSTD),
    latency_ms Nullable(Float32),
    result String,
    result_clipped Bool,
    state String,
    previous_state String,
    in_storm Bool,
    overused Bool,
    repaired Bool,
    route String,
    guard_action String,
    blocked Bool,
    shadow Bool,
    guard_reason String,
    repairs Array(String),
    confidence Nullable(Float32),
    ran_as String,
    position Int32,
    INDEX by_run run TYPE bloom_filter(0.0001) GRANULARITY 1
) ENGINE = ReplacingMergeTree(revision)
PARTITION BY intDiv(arrived, 604800)
PRIMARY KEY (agent, environment, intDiv(time_ms, 60000))
ORDER BY (agent, environment, intDiv(time_ms, 60000), run, depth, position, id)
SETTINGS $table_settings, $few_merges;

-- `id` is a digest of agent, environment, run and turn, so it takes no space here.
CREATE TABLE IF NOT EXISTS turns (
    agent LowCardinality(String),
    environment LowCardinality(String),
    time_ms Int64 CODEC(Delta, ZSTD),
    id UInt64 EPHEMERAL,
    revision UInt64 CODEC(T64, ZSTD),
    arrived Int64 CODEC(T64, ZSTD),
    shard Int32,
    seq Int64 CODEC(Delta, ZSTD),
    run String,
    turn String,
    depth Int32 CODEC(T64, ZSTD),
    step Int32 CODEC(T64, ZSTD),
    model String,
    provider String,
    fingerprint String,
    prompt_version String,
    release String,
    variant String,
    task String,
    toolset String,
    tools_offered Nullable(Int32),
    finish_reason String,
    latency_ms Nullable(Float32),
    builtin_calls Int32,
    findings Array(String),
    details Array(Tuple(String, String, String, String, String)),
    has_usage Bool,
    input_tokens Int32 CODEC(T64, ZSTD),
    output_tokens Int32 CODEC(T64, ZSTD),
    cache_read_tokens Int32 CODEC(T64, ZSTD),
    cache_write_tokens Int32 CODEC(T64, ZSTD),
    reasoning_tokens Int32 CODEC(T64, ZSTD),
    conversation_chars Int32 CODEC(T64, ZSTD),
    definition_chars Int32,
    result_chars Int32 CODEC(T64, ZSTD),
    feedback_chars Int32,
    result_chars_by_tool Map(String, Int32),
    wasted Bool,
    in_storm Bool,
    state String,
    previous_state String,
    INDEX by_run run TYPE bloom_filter(0.0001) GRANULARITY 1
) ENGINE = ReplacingMergeTree(revision)
PARTITION BY intDiv(arrived, 604800)
PRIMARY KEY (agent, environment, intDiv(time_ms, 60000))
ORDER BY (agent, environment, intDiv(time_ms, 60000), run, depth, turn)
SETTINGS $table_settings, $few_merges;

CREATE TABLE IF NOT EXISTS runs (
    agent LowCardinality(String),
    environment LowCardinality(String),
    run String,
    revision UInt64,
    arrived Int64 CODEC(T64, ZSTD),
    time_ms Int64 CODEC(T64, ZSTD),
    success Nullable(Bool)
) ENGINE = ReplacingMergeTree(revision)
ORDER BY (agent, environment, run)
SETTINGS $table_settings;

-- A definition keeps the time at which it was first seen, however often it is sent.
CREATE TABLE IF NOT EXISTS definitions (
    agent LowCardinality(String),
    environment LowCardinality(String),
    toolset String,
    tool String,
    arrived SimpleAggregateFunction(max, Int64),
    time_ms SimpleAggregateFunction(min, Int64),
    digest String,
    definition SimpleAggregateFunction(any, String)
) ENGINE = AggregatingMergeTree
ORDER BY (agent, environment, tool, digest, toolset)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS losses (
    agent LowCardinality(String),
    environment LowCardinality(String),
    id String,
    arrived Int64,
    time_ms Int64,
    reason String,
    count Int64
) ENGINE = ReplacingMergeTree
ORDER BY (agent, environment, id)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS effects (
    agent LowCardinality(String),
    environment LowCardinality(String),
    id String,
    arrived Int64 CODEC(T64, ZSTD),
    time_ms Int64 CODEC(Delta, ZSTD),
    run String,
    part LowCardinality(String),
    tool String,
    detail String,
    `values` Map(String, Float64)
) ENGINE = ReplacingMergeTree
ORDER BY (agent, environment, time_ms, id)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS actions (
    agent LowCardinality(String),
    environment LowCardinality(String),
    id String,
    arrived Int64,
    time_ms Int64,
    action String,
    target String,
    until_ms Nullable(Int64),
    `by` String,
    comment String
) ENGINE = ReplacingMergeTree
ORDER BY (agent, environment, id)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS documents (
    agent LowCardinality(String),
    environment LowCardinality(String),
    kind String,
    revision UInt64,
    body String
) ENGINE = ReplacingMergeTree(revision)
ORDER BY (agent, environment, kind)
SETTINGS $table_settings;

-- `body` is an Incident as JSON. Open ones outlive retention.
CREATE TABLE IF NOT EXISTS incidents (
    agent LowCardinality(String),
    environment LowCardinality(String),
    id String,
    revision UInt64,
    arrived Int64,
    kind String,
    status String,
    began_ms Int64,
    detected_ms Int64,
    resolved_ms Nullable(Int64),
    body String
) ENGINE = ReplacingMergeTree(revision)
ORDER BY (agent, environment, id)
SETTINGS $table_settings, min_age_to_force_merge_seconds = 3600;

-- The outbox: `body` is a Notification or a Digest as JSON, and `deliveries` says what became of it.
CREATE TABLE IF NOT EXISTS notifications (
    agent LowCardinality(String),
    environment LowCardinality(String),
    id String,
    arrived Int64,
    created_ms Int64,
    body String
) ENGINE = ReplacingMergeTree
ORDER BY (agent, environment, id)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS deliveries (
    agent LowCardinality(String),
    environment LowCardinality(String),
    notification String,
    destination String,
    subject String,
    revision UInt64,
    arrived Int64,
    status String,
    attempts Int32,
    next_ms Int64,
    detail String
) ENGINE = ReplacingMergeTree(revision)
ORDER BY (agent, environment, notification, destination)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS checkpoints (
    log String,
    epoch Int64,
    serial Int64,
    `offset` Int64,
    state String CODEC(LZ4)
) ENGINE = MergeTree
PARTITION BY (log, epoch, serial)
ORDER BY tuple()
SETTINGS $table_settings;

-- One row for each minute or hour and slice. A row is computed anew and replaced, never added to.
-- `latency` counts calls by bucket: bucket b holds latencies near 1.05^b microseconds.
CREATE TABLE IF NOT EXISTS call_minutes (
    agent LowCardinality(String),
    environment LowCardinality(String),
    time_ms Int64 CODEC(Delta, ZSTD),
    tool LowCardinality(String),
    model LowCardinality(String),
    prompt_version LowCardinality(String),
    release LowCardinality(String),
    variant LowCardinality(String),
    revision UInt64,
    arrived Int64 CODEC(T64, ZSTD),
    calls UInt32 CODEC(T64, ZSTD),
    failures UInt32 CODEC(T64, ZSTD),
    repaired_failures UInt32 CODEC(T64, ZSTD),
    selection_checked UInt32 CODEC(T64, ZSTD),
    selection_failures UInt32 CODEC(T64, ZSTD),
    labelled_calls UInt32 CODEC(T64, ZSTD),
    labelled_failures UInt32 CODEC(T64, ZSTD),
    similarity_calls UInt32 CODEC(T64, ZSTD),
    suspect_selections UInt32 CODEC(T64, ZSTD),
    param_checked UInt32 CODEC(T64, ZSTD),
    param_failures UInt32 CODEC(T64, ZSTD),
    results UInt32 CODEC(T64, ZSTD),
    tool_errors UInt32 CODEC(T64, ZSTD),
    retries UInt32 CODEC(T64, ZSTD),
    storms UInt32 CODEC(T64, ZSTD),
    overuses UInt32 CODEC(T64, ZSTD),
    storm_calls UInt32 CODEC(T64, ZSTD),
    overused_calls UInt32 CODEC(T64, ZSTD),
    call_refusals UInt32 CODEC(T64, ZSTD),
    guarded_calls UInt32 CODEC(T64, ZSTD),
    guard_repairs UInt32 CODEC(T64, ZSTD),
    guard_blocks UInt32 CODEC(T64, ZSTD),
    finding_counts Map(String, UInt64),
    transitions Map(String, UInt64),
    latency Map(UInt16, UInt64),
    failure_kinds Map(String, UInt64),
    repaired_kinds Map(String, UInt64),
    failed_parameters Map(String, UInt64),
    routes Map(String, UInt64),
    guard_decisions Map(String, UInt64),
    repair_counts Map(String, UInt64)
) ENGINE = ReplacingMergeTree(revision)
PRIMARY KEY (agent, environment, time_ms)
ORDER BY (agent, environment, time_ms, tool, model, prompt_version, release, variant)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS call_hours AS call_minutes;

CREATE TABLE IF NOT EXISTS turn_minutes (
    agent LowCardinality(String),
    environment LowCardinality(String),
    time_ms Int64 CODEC(Delta, ZSTD),
    model LowCardinality(String),
    prompt_version LowCardinality(String),
    release LowCardinality(String),
    variant LowCardinality(String),
    provider LowCardinality(String),
    toolset String,
    has_usage Bool,
    wasted Bool,
    in_storm Bool,
    revision UInt64,
    arrived Int64 CODEC(T64, ZSTD),
    turns UInt32 CODEC(T64, ZSTD),
    refusals UInt32 CODEC(T64, ZSTD),
    builtin_calls UInt64 CODEC(T64, ZSTD),
    input_tokens UInt64 CODEC(T64, ZSTD),
    output_tokens UInt64 CODEC(T64, ZSTD),
    cache_read_tokens UInt64 CODEC(T64, ZSTD),
    cache_write_tokens UInt64 CODEC(T64, ZSTD),
    reasoning_tokens UInt64 CODEC(T64, ZSTD),
    conversation_chars UInt64 CODEC(T64, ZSTD),
    definition_chars UInt64 CODEC(T64, ZSTD),
    result_chars UInt64 CODEC(T64, ZSTD),
    feedback_chars UInt64 CODEC(T64, ZSTD),
    result_chars_by_tool Map(String, UInt64),
    finding_counts Map(String, UInt64),
    transitions Map(String, UInt64)
) ENGINE = ReplacingMergeTree(revision)
PRIMARY KEY (agent, environment, time_ms)
ORDER BY (
    agent, environment, time_ms, model, prompt_version, release, variant, provider, toolset, has_usage, wasted, in_storm
)
SETTINGS $table_settings;

CREATE TABLE IF NOT EXISTS turn_hours AS turn_minutes;
