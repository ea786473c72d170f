-- Format version 5: jobs have the names that their scheduler's users know, records have their load, and a
-- history is an outbox.

ALTER TABLE records ADD COLUMN job_name TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN account TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN partition TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN array_job_id TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN array_task_id INTEGER;
ALTER TABLE records ADD COLUMN het_job_id TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN het_job_offset INTEGER;
ALTER TABLE records ADD COLUMN attempt INTEGER;
ALTER TABLE records ADD COLUMN job_number TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN step TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN marked BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE records ADD COLUMN wait_ns INTEGER NOT NULL DEFAULT 0;

UPDATE records SET marked = TRUE WHERE record IN (SELECT record FROM marks);

CREATE INDEX by_array ON records (array_job_id);
CREATE INDEX by_het_job ON records (het_job_id);
CREATE INDEX by_job_number ON records (job_number);

CREATE TABLE load (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    mount INTEGER NOT NULL,
    start_us INTEGER NOT NULL,
    folders JSON TEXT NOT NULL,
    beats BLOB NOT NULL,
    PRIMARY KEY (record, start_us, mount)
);

CREATE INDEX load_by_time ON load (start_us);
CREATE INDEX without_load ON records (end_us) WHERE wait_ns = 0;

CREATE TABLE setbacks (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    setback INTEGER NOT NULL,
    mount INTEGER NOT NULL,
    start_us INTEGER NOT NULL,
    end_us INTEGER NOT NULL,
    need TEXT NOT NULL,
    calls INTEGER NOT NULL,
    usual_us INTEGER NOT NULL,
    lost_us INTEGER NOT NULL,
    PRIMARY KEY (record, setback)
) WITHOUT ROWID;

-- The rest is empty but in a history.

-- Null while the site server has the record as it is. Otherwise it differs after each save.
ALTER TABLE keeping ADD COLUMN unsent INTEGER DEFAULT 0;

CREATE INDEX outbox ON keeping (steady_end_us) WHERE unsent NOT NULL;

-- One row, on a node that sends: the server that has its records, and how many had to go unsent.
CREATE TABLE site (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    server TEXT NOT NULL,
    dropped INTEGER NOT NULL
);
