CREATE TABLE submitters (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE
) STRICT;

CREATE TABLE tokens (
    sha256     TEXT PRIMARY KEY,
    submitter  INTEGER NOT NULL REFERENCES submitters,
    issued_ms  INTEGER NOT NULL,
    revoked_ms INTEGER
) STRICT;

CREATE TABLE submissions (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    board        TEXT NOT NULL,
    submitter    INTEGER NOT NULL REFERENCES submitters,
    name         TEXT NOT NULL,
    kind         TEXT NOT NULL,
    digest       TEXT NOT NULL,
    model        TEXT,
    submitted_ms INTEGER NOT NULL,

    state        TEXT NOT NULL,
    -- Its place in the queue. A rerun gets a new one, so the old run's word no longer counts.
    turn         INTEGER NOT NULL UNIQUE,
    -- Which run folder is the current one.
    run          INTEGER NOT NULL DEFAULT 1,
    -- Digests of the board's settings that it was run, and graded, under.
    terms        TEXT,
    grading      TEXT,
    regrade      INTEGER NOT NULL DEFAULT 0,
    -- Why it stalled, for the operator alone; or why it was withdrawn, for everyone.
    error        TEXT,
    reason       TEXT,

    -- On a private board, when the timetable has its result.
    due_ms       INTEGER,
    shown_ms     INTEGER,
    score        TEXT,
    breakdowns   TEXT,

    -- The quota holds the reserve until charged_ms, and the charge from then on.
    reserved_usd REAL NOT NULL,
    charged_usd  REAL,
    charged_ms   INTEGER
) STRICT;

CREATE INDEX submissions_by_submitter ON submissions (submitter, board);
CREATE INDEX submissions_by_state ON submissions (state, turn);
