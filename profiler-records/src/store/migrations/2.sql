-- Format version 2: records say what they lack and where they were made, and a history knows its outages.

ALTER TABLE records ADD COLUMN cluster TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN complete BOOLEAN NOT NULL DEFAULT TRUE;
ALTER TABLE mounts ADD COLUMN filesystem TEXT NOT NULL DEFAULT '';

-- Version 1 also counted close, seek, fcntl and fsync as metadata.
UPDATE records SET
    complete = NOT EXISTS (SELECT 1 FROM gaps WHERE gaps.record = records.record),
    metadata_calls = max(0, metadata_calls - (
        SELECT CAST(total(calls) AS INTEGER) FROM totals
        WHERE totals.record = records.record AND op IN ('close', 'seek', 'fcntl', 'fsync')
    ));

DROP INDEX finished;
CREATE INDEX by_name ON records (name);
CREATE INDEX still_running ON records (record) WHERE running;

CREATE TABLE losses (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    what TEXT NOT NULL,
    since_us INTEGER NOT NULL,
    PRIMARY KEY (record, what)
) WITHOUT ROWID;

-- A reading may end in an object of further gauges.
CREATE VIEW gauges AS
SELECT
    points.record,
    points.start_us,
    points.end_us,
    json_extract(reading.value, '$[0]') AS workload,
    json_extract(reading.value, '$[1]') AS phase,
    gauge.key AS name,
    gauge.value
FROM points, json_each(points.usage) AS reading, json_each(reading.value, '$[8]') AS gauge;

-- The rest is empty but in a history. Times named `steady` are on a clock that is never stepped:
-- it runs while the node does, and goes on after a reboot from where it was last saved.

CREATE TABLE outages (
    start_us INTEGER NOT NULL,
    end_us INTEGER NOT NULL,
    cause TEXT NOT NULL,
    steady_end_us INTEGER NOT NULL,
    PRIMARY KEY (start_us, cause)
) WITHOUT ROWID;

-- One row: up to when everything that was counted is in the file.
CREATE TABLE progress (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    boot TEXT NOT NULL,
    steady_boot_us INTEGER NOT NULL,
    steady_saved_us INTEGER NOT NULL,
    saved_us INTEGER NOT NULL
);

-- Whose room a record takes. Its sizes are null until they are needed.
CREATE TABLE keeping (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    holder INTEGER NOT NULL,
    steady_end_us INTEGER NOT NULL,
    bytes INTEGER,
    detail_bytes INTEGER
);

CREATE INDEX by_age ON keeping (steady_end_us);
