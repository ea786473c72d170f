-- Format version 4: every record has files, folders, programs and ranks.

-- Earlier rows had only a file's successful reads and writes. What they lack is null.
ALTER TABLE files ADD COLUMN metadata_calls INTEGER;
ALTER TABLE files ADD COLUMN errors INTEGER;
ALTER TABLE files ADD COLUMN opens INTEGER;
ALTER TABLE files ADD COLUMN failed_lookups INTEGER;
ALTER TABLE files ADD COLUMN calls_by_activity JSON TEXT;
ALTER TABLE files ADD COLUMN ns_by_activity JSON TEXT;
ALTER TABLE files ADD COLUMN read_sizes JSON TEXT;
ALTER TABLE files ADD COLUMN write_sizes JSON TEXT;
ALTER TABLE files ADD COLUMN read_order JSON TEXT;
ALTER TABLE files ADD COLUMN write_order JSON TEXT;
ALTER TABLE files ADD COLUMN may_be_short BOOLEAN NOT NULL DEFAULT TRUE;
ALTER TABLE files ADD COLUMN mount INTEGER;
ALTER TABLE files ADD COLUMN first_us INTEGER;
ALTER TABLE files ADD COLUMN last_us INTEGER;
ALTER TABLE files ADD COLUMN ranks JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE files ADD COLUMN phases JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE files ADD COLUMN programs JSON TEXT NOT NULL DEFAULT '[]';

CREATE TABLE folders (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    folder INTEGER NOT NULL,
    path TEXT NOT NULL,
    reads INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL,
    writes INTEGER NOT NULL,
    write_bytes INTEGER NOT NULL,
    ns INTEGER NOT NULL,
    sequential INTEGER NOT NULL,
    random INTEGER NOT NULL,
    fetched_bytes INTEGER NOT NULL,
    metadata_calls INTEGER,
    errors INTEGER,
    opens INTEGER,
    failed_lookups INTEGER,
    calls_by_activity JSON TEXT,
    ns_by_activity JSON TEXT,
    read_sizes JSON TEXT,
    write_sizes JSON TEXT,
    read_order JSON TEXT,
    write_order JSON TEXT,
    may_be_short BOOLEAN NOT NULL,
    mount INTEGER,
    files INTEGER NOT NULL,
    files_are_estimated BOOLEAN NOT NULL,
    sample BLOB NOT NULL,
    PRIMARY KEY (record, folder)
) WITHOUT ROWID;

CREATE TABLE programs (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    program INTEGER NOT NULL,
    name TEXT NOT NULL,
    reads INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL,
    writes INTEGER NOT NULL,
    write_bytes INTEGER NOT NULL,
    ns INTEGER NOT NULL,
    sequential INTEGER NOT NULL,
    random INTEGER NOT NULL,
    fetched_bytes INTEGER NOT NULL,
    metadata_calls INTEGER,
    errors INTEGER,
    opens INTEGER,
    failed_lookups INTEGER,
    calls_by_activity JSON TEXT,
    ns_by_activity JSON TEXT,
    read_sizes JSON TEXT,
    write_sizes JSON TEXT,
    read_order JSON TEXT,
    write_order JSON TEXT,
    may_be_short BOOLEAN NOT NULL,
    processes INTEGER NOT NULL,
    cpu_ns INTEGER NOT NULL,
    PRIMARY KEY (record, program)
) WITHOUT ROWID;

CREATE TABLE ranks (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    position INTEGER NOT NULL,
    rank INTEGER,
    step TEXT NOT NULL,
    reads INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL,
    writes INTEGER NOT NULL,
    write_bytes INTEGER NOT NULL,
    ns INTEGER NOT NULL,
    sequential INTEGER NOT NULL,
    random INTEGER NOT NULL,
    fetched_bytes INTEGER NOT NULL,
    metadata_calls INTEGER,
    errors INTEGER,
    opens INTEGER,
    failed_lookups INTEGER,
    calls_by_activity JSON TEXT,
    ns_by_activity JSON TEXT,
    read_sizes JSON TEXT,
    write_sizes JSON TEXT,
    read_order JSON TEXT,
    write_order JSON TEXT,
    may_be_short BOOLEAN NOT NULL,
    cpu_ns INTEGER NOT NULL,
    PRIMARY KEY (record, position)
) WITHOUT ROWID;

-- The number of an error that told of full or broken storage, if a row's calls met one.
ALTER TABLE files ADD COLUMN error_number INTEGER;
ALTER TABLE folders ADD COLUMN error_number INTEGER;
ALTER TABLE programs ADD COLUMN error_number INTEGER;
ALTER TABLE ranks ADD COLUMN error_number INTEGER;

-- The time and the bytes of a rank's calls, in even steps.
ALTER TABLE ranks ADD COLUMN over_time JSON TEXT;

-- Of a running record: eight bytes for each row of those four tables, so that a save can skip the rows that are as they were.
CREATE TABLE digests (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    of_table TEXT NOT NULL,
    digests BLOB NOT NULL,
    PRIMARY KEY (record, of_table)
);

-- Earlier records have another figure for memory, and lack the rest.
ALTER TABLE records ADD COLUMN memory_measure TEXT NOT NULL DEFAULT 'gross';
ALTER TABLE records ADD COLUMN peak_cache_bytes INTEGER;
ALTER TABLE records ADD COLUMN allowed_millicpus INTEGER;
ALTER TABLE records ADD COLUMN memory_limit_bytes INTEGER;
ALTER TABLE records ADD COLUMN fetched_bytes_total INTEGER;
ALTER TABLE records ADD COLUMN major_faults_total INTEGER;

DROP VIEW usage;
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
    json_extract(reading.value, '$[7]') AS refault_bytes,
    json_extract(reading.value, '$[8].cache_bytes') AS cache_bytes,
    json_extract(reading.value, '$[8].allowed_millicpus') AS allowed_millicpus,
    json_extract(reading.value, '$[8].memory_limit_bytes') AS memory_limit_bytes,
    json_extract(reading.value, '$[8].fetched_bytes_total') AS fetched_bytes_total,
    json_extract(reading.value, '$[8].major_faults_total') AS major_faults_total
FROM points, json_each(points.usage) AS reading;
