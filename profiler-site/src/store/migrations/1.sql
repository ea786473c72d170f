-- Version 1 of the server's database. Times are microseconds since 1970.

CREATE TABLE server (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    id TEXT NOT NULL
);

INSERT INTO server VALUES (1, lower(hex(randomblob(8))));

-- One for each job over all its nodes, and for each record of another kind. All of it is made from the records.
CREATE TABLE jobs (
    job INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    background BOOLEAN NOT NULL,
    name TEXT NOT NULL,
    -- Null for a job in which only root has been seen.
    owner INTEGER,
    user TEXT NOT NULL,
    cluster TEXT NOT NULL COLLATE NOCASE,
    job_name TEXT NOT NULL COLLATE NOCASE,
    account TEXT NOT NULL COLLATE NOCASE,
    partition TEXT NOT NULL COLLATE NOCASE,
    start_us INTEGER NOT NULL,
    -- The greatest integer while it runs.
    last_us INTEGER NOT NULL,
    elapsed_us INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL,
    write_bytes INTEGER NOT NULL,
    metadata_calls INTEGER NOT NULL,
    finding TEXT COLLATE NOCASE,
    io_share REAL NOT NULL DEFAULT 0,
    at_stake_seconds REAL NOT NULL DEFAULT 0,
    records INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    received_us INTEGER NOT NULL DEFAULT 0,
    -- Since when its sums and its gist have been behind its records, or null.
    stale_us INTEGER,
    revision INTEGER NOT NULL DEFAULT 0,
    summary JSON TEXT NOT NULL,
    gist JSON TEXT
);

CREATE INDEX by_time ON jobs (background, last_us, start_us);
CREATE INDEX by_owner ON jobs (owner, background, last_us, bytes);
CREATE INDEX by_user ON jobs (user, background, last_us);
CREATE INDEX by_cluster ON jobs (cluster, background, last_us);
CREATE INDEX by_job_name ON jobs (job_name, last_us);
CREATE INDEX by_account ON jobs (account, last_us);
CREATE INDEX by_partition ON jobs (partition, last_us);
CREATE INDEX by_finding ON jobs (finding, last_us);
CREATE INDEX by_receipt ON jobs (background, received_us);
CREATE INDEX stale ON jobs (stale_us) WHERE stale_us NOT NULL;

-- What a job goes by: its `own` id, an id that it has as a `part` of a family, or an `image` in lower case.
CREATE TABLE names (
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    PRIMARY KEY (name, role, job)
) WITHOUT ROWID;

CREATE INDEX names_of_job ON names (job);

CREATE TABLE records (
    record INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    owner INTEGER,
    running BOOLEAN NOT NULL,
    received_us INTEGER NOT NULL,
    -- How far its node's clock was ahead. The summary has been corrected, and the body has not.
    offset_us INTEGER NOT NULL,
    -- How much it holds. A copy replaces it only if it holds more.
    fullness JSON TEXT NOT NULL,
    summary JSON TEXT NOT NULL
);

CREATE INDEX records_of_job ON records (job, owner, running);
CREATE INDEX still_running ON records (received_us) WHERE running;

-- A record as it was sent: its JSON, in gzip.
CREATE TABLE bodies (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    body BLOB NOT NULL
);
