-- Schedules and webhooks.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace TEXT NOT NULL,
    -- A webhook's name. NULL for a schedule.
    hook TEXT UNIQUE,
    -- JSON: its times, its text, and the rights that were agreed for it.
    definition TEXT NOT NULL,
    -- A schedule's next time, in seconds since 1970.
    due INTEGER,
    is_paused INTEGER NOT NULL DEFAULT 0
) STRICT;

-- What each webhook has taken, so that a repeat does not run.
CREATE TABLE deliveries (
    job INTEGER NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    turn INTEGER NOT NULL,
    -- Both in seconds since 1970.
    received INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (job, key)
) STRICT;
CREATE INDEX deliveries_by_time ON deliveries (job, received);
CREATE INDEX deliveries_by_expiry ON deliveries (expires);

-- Answers that were given in another process than the one that asked.
CREATE TABLE answers (
    question TEXT PRIMARY KEY,
    turn INTEGER NOT NULL REFERENCES turns (id) ON DELETE CASCADE,
    answer TEXT NOT NULL
) STRICT;
CREATE INDEX answers_by_turn ON answers (turn);

-- The pieces of the long texts in `recordings` and `events`.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    -- The SHA-256 of the piece itself.
    digest BLOB NOT NULL UNIQUE,
    deflated BLOB NOT NULL
) STRICT;
-- So that the pieces in use are found without reading any other recording.
CREATE INDEX recordings_with_chunks ON recordings (id) WHERE substr(outcome, 1, 1) = '[' OR substr(tape, 1, 1) = '[';
-- The pieces of a long `out` of a `node.done`, which is then null in `data`.
ALTER TABLE events ADD COLUMN output TEXT;
CREATE INDEX events_with_chunks ON events (output) WHERE output IS NOT NULL;

-- The tools of each MCP server, so that it need not start until one is called.
CREATE TABLE tool_lists (
    server TEXT PRIMARY KEY,
    -- A digest of its command or its URL.
    identity TEXT NOT NULL,
    -- Changes with each write.
    revision INTEGER NOT NULL,
    list TEXT NOT NULL
) STRICT;
