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

-- All that follows is made from the records too, but for their load: a body has only its last hours.

CREATE TABLE filesystems (
    filesystem INTEGER PRIMARY KEY,
    -- Empty for those in memory.
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE mounts (
    filesystem INTEGER NOT NULL REFERENCES filesystems,
    path TEXT NOT NULL,
    fstype TEXT NOT NULL,
    -- From the start of the first record that had it to the end of the last.
    start_us INTEGER NOT NULL,
    end_us INTEGER NOT NULL,
    received_us INTEGER NOT NULL,
    PRIMARY KEY (filesystem, path, fstype)
) WITHOUT ROWID;

-- As in a profile file, with the clock corrected. `hour_us` is the whole hour that it is of.
CREATE TABLE load (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    start_us INTEGER NOT NULL,
    mount INTEGER NOT NULL,
    filesystem INTEGER NOT NULL,
    hour_us INTEGER NOT NULL,
    folders JSON TEXT NOT NULL,
    beats BLOB NOT NULL,
    PRIMARY KEY (record, start_us, mount)
);

CREATE INDEX load_by_hour ON load (filesystem, hour_us);

-- Each hour of each filesystem that has load.
CREATE TABLE hours (
    hour INTEGER PRIMARY KEY,
    filesystem INTEGER NOT NULL,
    hour_us INTEGER NOT NULL,
    received_us INTEGER NOT NULL,
    -- Since when what was found in it has been behind its load, or null.
    stale_us INTEGER,
    revision INTEGER NOT NULL DEFAULT 0,
    -- Its sums by the minute, for a shared filesystem.
    tide BLOB,
    UNIQUE (filesystem, hour_us)
);

CREATE INDEX stale_hours ON hours (stale_us) WHERE stale_us NOT NULL;
CREATE INDEX hours_by_receipt ON hours (received_us);

-- The part of a slow spell that lies in one hour.
CREATE TABLE spells (
    hour INTEGER NOT NULL REFERENCES hours ON DELETE CASCADE,
    start_us INTEGER NOT NULL,
    end_us INTEGER NOT NULL,
    spell JSON TEXT NOT NULL
);

CREATE INDEX spells_of_hour ON spells (hour);
CREATE INDEX spells_by_time ON spells (start_us);

CREATE TABLE setbacks (
    hour INTEGER NOT NULL REFERENCES hours ON DELETE CASCADE,
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    setbacks JSON TEXT NOT NULL,
    PRIMARY KEY (hour, record)
) WITHOUT ROWID;

CREATE INDEX setbacks_of_record ON setbacks (record);

-- What each job that has been judged cost, and the time that its rows span.
CREATE TABLE costs (
    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    start_us INTEGER NOT NULL,
    end_us INTEGER NOT NULL,
    user TEXT NOT NULL,
    costs BLOB NOT NULL
);

CREATE INDEX costs_by_time ON costs (end_us, start_us);

-- Each day in UTC that has costs. Its file in the data set is up to date while the two numbers agree.
CREATE TABLE days (
    day_us INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    written INTEGER NOT NULL
);
