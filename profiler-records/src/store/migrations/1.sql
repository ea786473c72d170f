-- Format version 1. Times are microseconds since 1970. Columns of type JSON TEXT hold JSON.

CREATE TABLE records (
    record INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    uid INTEGER,
    user TEXT NOT NULL,
    command JSON TEXT NOT NULL,
    exit_status INTEGER,
    start_us INTEGER NOT NULL,
    end_us INTEGER NOT NULL,
    running BOOLEAN NOT NULL,
    resolution_us INTEGER NOT NULL,
    clock_offset_us INTEGER NOT NULL,
    node TEXT NOT NULL,
    kernel TEXT NOT NULL,
    cpu TEXT NOT NULL,
    cpus INTEGER NOT NULL,
    memory_bytes INTEGER NOT NULL,
    version TEXT NOT NULL,
    attach TEXT NOT NULL,
    tags JSON TEXT NOT NULL,
    reads INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL,
    writes INTEGER NOT NULL,
    write_bytes INTEGER NOT NULL,
    metadata_calls INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    io_ns INTEGER NOT NULL,
    cpu_ns INTEGER,
    peak_memory_bytes INTEGER
);

CREATE INDEX finished ON records (end_us) WHERE NOT running;

CREATE TABLE workloads (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    workload INTEGER NOT NULL,
    cgroup TEXT NOT NULL,
    container TEXT NOT NULL,
    job_id TEXT NOT NULL,
    scheduler TEXT NOT NULL,
    step TEXT NOT NULL,
    uid INTEGER,
    user TEXT NOT NULL,
    runtime TEXT NOT NULL,
    container_id TEXT NOT NULL,
    image TEXT NOT NULL,
    pod TEXT NOT NULL,
    pod_uid TEXT NOT NULL,
    namespace TEXT NOT NULL,
    unit TEXT NOT NULL,
    PRIMARY KEY (record, workload)
) WITHOUT ROWID;

CREATE TABLE mounts (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    mount INTEGER NOT NULL,
    path TEXT NOT NULL,
    fstype TEXT NOT NULL,
    PRIMARY KEY (record, mount)
) WITHOUT ROWID;

CREATE TABLE phases (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    phase INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (record, phase)
) WITHOUT ROWID;

CREATE TABLE marks (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    mark INTEGER NOT NULL,
    time_us INTEGER NOT NULL,
    phase INTEGER NOT NULL,
    PRIMARY KEY (record, mark)
) WITHOUT ROWID;

CREATE TABLE gaps (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    gap INTEGER NOT NULL,
    start_us INTEGER NOT NULL,
    end_us INTEGER NOT NULL,
    PRIMARY KEY (record, gap)
) WITHOUT ROWID;

CREATE TABLE files (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    file INTEGER NOT NULL,
    path TEXT NOT NULL,
    reads INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL,
    writes INTEGER NOT NULL,
    write_bytes INTEGER NOT NULL,
    ns INTEGER NOT NULL,
    sequential INTEGER NOT NULL,
    random INTEGER NOT NULL,
    fetched_bytes INTEGER NOT NULL,
    size_bytes INTEGER NOT NULL,
    PRIMARY KEY (record, file)
) WITHOUT ROWID;

CREATE TABLE totals (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    workload INTEGER NOT NULL,
    phase INTEGER NOT NULL,
    mount INTEGER NOT NULL,
    op TEXT NOT NULL,
    calls INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    ns INTEGER NOT NULL,
    latency JSON TEXT NOT NULL,
    bytes INTEGER,
    bytes_by_interface JSON TEXT,
    bytes_by_source JSON TEXT,
    size JSON TEXT,
    throughput JSON TEXT,
    PRIMARY KEY (record, workload, phase, mount, op)
) WITHOUT ROWID;

-- One row holds all of a point, which is far cheaper to write. The two views take it apart.
CREATE TABLE points (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    start_us INTEGER NOT NULL,
    end_us INTEGER NOT NULL,
    flows JSON TEXT NOT NULL,
    usage JSON TEXT NOT NULL,
    node_used_bytes INTEGER,
    node_cached_bytes INTEGER,
    node_swapped_bytes INTEGER,
    PRIMARY KEY (record, start_us)
);

CREATE VIEW flows AS
SELECT
    points.record,
    points.start_us,
    points.end_us,
    json_extract(flow.value, '$[0]') AS workload,
    json_extract(flow.value, '$[1]') AS phase,
    json_extract(flow.value, '$[2]') AS mount,
    json_extract(flow.value, '$[3]') AS op,
    json_extract(flow.value, '$[4]') AS calls,
    json_extract(flow.value, '$[5]') AS errors,
    json_extract(flow.value, '$[6]') AS bytes,
    json_extract(flow.value, '$[7]') AS ns,
    json_extract(flow.value, '$[8]') AS pending_ns
FROM points, json_each(points.flows) AS flow;

CREATE VIEW usage AS
SELECT
    points.record,
    points.start_us,
    points.end_us,
    json_extract(reading.value, '$[0]') AS workload,
    json_extract(reading.value, '$[1]') AS phase,
    json_extract(reading.value, '$[2]') AS cpu_ns,
    json_extract(reading.value, '$[3]') AS io_pressure_ns,
    json_extract(reading.value, '$[4]') AS memory_bytes,
    json_extract(reading.value, '$[5]') AS peak_memory_bytes,
    json_extract(reading.value, '$[6]') AS descriptors,
    json_extract(reading.value, '$[7]') AS refault_bytes
FROM points, json_each(points.usage) AS reading;

CREATE TABLE missing (
    node TEXT PRIMARY KEY,
    cause TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE answered (
    host TEXT PRIMARY KEY
) WITHOUT ROWID;
