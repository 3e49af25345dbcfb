-- A submitter who signed in is known by the provider's issuer, and its id for them.
ALTER TABLE submitters ADD COLUMN issuer TEXT;
ALTER TABLE submitters ADD COLUMN subject TEXT;
ALTER TABLE submitters ADD COLUMN access TEXT NOT NULL DEFAULT 'active';
CREATE UNIQUE INDEX submitters_by_identity ON submitters (issuer, subject);

ALTER TABLE tokens ADD COLUMN purpose TEXT;

CREATE TABLE sessions (
    sha256     TEXT PRIMARY KEY,
    submitter  INTEGER NOT NULL REFERENCES submitters,
    expires_ms INTEGER NOT NULL
) STRICT;

-- For a named agent, the upload holds its instructions.
ALTER TABLE submissions ADD COLUMN agent TEXT;
ALTER TABLE submissions ADD COLUMN organisation TEXT;
ALTER TABLE submissions ADD COLUMN source TEXT;
ALTER TABLE submissions ADD COLUMN own_key INTEGER NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN audit_reserved_usd REAL NOT NULL DEFAULT 0;
-- This counts the attempts that passed, by capsule and level.
ALTER TABLE submissions ADD COLUMN passes TEXT;

-- An audit belongs to a submission's turn, so a rerun leaves it behind.
CREATE TABLE audits (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    turn      INTEGER NOT NULL,
    queued_ms INTEGER NOT NULL,
    error     TEXT,
    finding   TEXT,
    shown_ms  INTEGER
) STRICT;
CREATE INDEX audits_by_turn ON audits (turn);

-- The operator renews a board's variants by raising its generation.
CREATE TABLE variants (
    board      TEXT PRIMARY KEY,
    generation INTEGER NOT NULL
) STRICT;

-- This holds what the operator's keys have paid. The part is 'run', or the id of an audit's run.
CREATE TABLE spending (
    submission INTEGER NOT NULL REFERENCES submissions,
    run        INTEGER NOT NULL,
    part       TEXT NOT NULL,
    usd        REAL NOT NULL,
    spent_ms   INTEGER NOT NULL
) STRICT;
CREATE INDEX spending_by_run ON spending (submission, run);

INSERT INTO spending
SELECT id, run, 'run', coalesce(score ->> 'cost_usd', charged_usd), coalesce(charged_ms, submitted_ms)
FROM submissions WHERE charged_usd > 0;
